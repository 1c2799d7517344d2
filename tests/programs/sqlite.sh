#!/bin/bash
# sqlite.sh ROW_COUNT
set -euo pipefail

sqlite3 -bail -cmd ".parameter set @rows $1" :memory: <"$(dirname "$0")/indexed_table.sql"
