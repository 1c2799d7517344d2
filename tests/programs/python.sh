#!/bin/bash
# python.sh DOCUMENT_COUNT
set -euo pipefail

PYTHONMALLOC=malloc /usr/bin/python3 "$(dirname "$0")/json_threads.py" "$1"
