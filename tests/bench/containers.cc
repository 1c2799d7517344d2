// A C++ program's use of the heap: builds an inverted index of generated documents in standard containers,
// with a sliding window of documents, and prints a checksum.
#include <cstdio>
#include <deque>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

constexpr size_t DOCUMENT_COUNT = 16000;
constexpr size_t WINDOW = 6000;

struct Document {
    size_t id;
    std::map<std::string, std::vector<size_t>> positions;
};

// Most words are common ones, and many are too long to fit inside a std::string.
std::string make_word(std::mt19937 &rng) {
    size_t vocabulary = size_t{16} << rng() % 14, rank = rng() % vocabulary;
    return std::string(rank % 29, 'w') + std::to_string(rank);
}

std::unique_ptr<Document> make_document(std::mt19937 &rng, size_t id) {
    auto document = std::make_unique<Document>(Document{id, {}});
    for (size_t position = 10 + rng() % 80; position > 0; position--)
        document->positions[make_word(rng)].push_back(position);
    return document;
}

} // namespace

int main() {
    std::mt19937 rng(1);
    std::deque<std::unique_ptr<Document>> window;
    std::unordered_map<std::string, std::set<size_t>> index;
    size_t checksum = 0;
    for (size_t id = 0; id < DOCUMENT_COUNT; id++) {
        window.push_back(make_document(rng, id));
        for (const auto &entry : window.back()->positions)
            index[entry.first].insert(id);
        Document copy = *window[rng() % window.size()];
        checksum = checksum * 31 + copy.positions.size() + index.size();
        if (window.size() <= WINDOW)
            continue;
        for (const auto &entry : window.front()->positions) {
            auto postings = index.find(entry.first);
            postings->second.erase(window.front()->id);
            if (postings->second.empty())
                index.erase(postings);
        }
        window.pop_front();
    }
    std::printf("%zu\n", checksum);
}
