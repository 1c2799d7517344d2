#!/bin/bash
# redis.sh KEY_COUNT: saves a data set in the background while redis-benchmark runs, then prints
# digests of the data as the server holds it and as a new server loads it.
set -euo pipefail

key_count=$1
# A relative name keeps the socket's path within the kernel's limit.
cd "$SCRATCH"
trap '(($? == 0)) || cat log; jobs -pr | xargs -r kill -9' EXIT

redis() {
    redis-cli -e -s socket "$@"
}

# Waits until a command's reply matches a pattern, for as long as the server lives.
await() {
    local pattern=$1
    shift
    until [[ $(redis "$@" 2>&1) =~ $pattern ]]; do
        kill -0 "$server"
        sleep 0.02
    done
}

start_server() {
    redis-server --port 0 --unixsocket socket --save '' --logfile log --enable-debug-command yes &
    server=$!
    await PONG ping
}

# The benchmark's keys are random, so they have database 1 to themselves and are left out.
digest_and_stop() {
    redis -n 1 flushdb async
    redis dbsize
    redis debug digest
    redis shutdown nosave
    wait "$server"
}

start_server
redis eval "
    for i = 1, tonumber(ARGV[1]) do
        redis.call('set', 'string:' .. i, string.rep('v', i * 7919 % 600))
        redis.call('hset', 'hash:' .. i % 997, i, i * i)
        redis.call('zadd', 'ranking:' .. i % 13, i * 31 % 1009, i)
        redis.call('append', 'journal:' .. i % 5, i .. ' was written;')
        if i % 3 == 0 then redis.call('del', 'string:' .. i / 3) end
    end
    return 'loaded'" 0 "$key_count"

redis-benchmark -s socket --dbnum 1 -q -n "$key_count" -r "$key_count" -P 16 -d 200 \
    -t set,get,incr,lpush,lpop,sadd,hset,zadd,mset >benchmark &
benchmark=$!
await db1: info keyspace
redis bgsave
wait "$benchmark"
grep -c 'requests per second' benchmark
await rdb_bgsave_in_progress:0 info persistence
redis info persistence | grep rdb_last_bgsave_status:ok
digest_and_stop

start_server
digest_and_stop
