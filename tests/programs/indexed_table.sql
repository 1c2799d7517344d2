-- Builds, indexes, queries and thins a table of @rows rows. The output depends on @rows alone.
--
--   sqlite3 -bail -cmd '.parameter set @rows 1000000' :memory: < indexed_table.sql

CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer INTEGER NOT NULL,
    cents INTEGER NOT NULL,
    code TEXT NOT NULL,
    note TEXT NOT NULL
);

WITH RECURSIVE series(id, noise) AS (
    SELECT 1, 1
    UNION ALL
    SELECT id + 1, noise * 48271 % 2147483647 FROM series WHERE id < @rows
)
INSERT INTO orders
SELECT id, noise % (@rows / 20 + 1), noise % 99991, printf('%08x', noise),
       printf('%.*c', 1 + noise % 120, char(97 + noise % 26))
FROM series;

CREATE INDEX by_customer ON orders (customer, cents);
CREATE INDEX by_code ON orders (code);

SELECT count(*), sum(cents), sum(length(note)) FROM orders;
SELECT customer, count(*), sum(cents) AS total FROM orders
GROUP BY customer ORDER BY total DESC, customer LIMIT 10;
SELECT substr(code, 1, 2) AS prefix, length(group_concat(upper(note))) FROM orders
GROUP BY prefix ORDER BY prefix LIMIT 10;
SELECT count(*), sum(other.cents) FROM orders AS one JOIN orders AS other USING (customer)
WHERE one.id % 50 = 0;

UPDATE orders SET note = note || code WHERE id % 7 = 0;
DELETE FROM orders WHERE cents % 3 = 0;

SELECT count(*), count(DISTINCT note), min(code), max(code) FROM orders;
PRAGMA integrity_check;
