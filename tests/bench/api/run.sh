#!/usr/bin/env bash
# Prints the report's api section. With --page FILE it also writes it there.
exec "$(dirname "$(realpath "$0")")/../report.py" api --page /dev/null "$@"
