#!/usr/bin/env bash
# Starts Chela the way a peer's launch script does. Arguments: the binary, and the sandbox backend.
set -euo pipefail
export CHELA_HOME=$HOME_DIR
if [ ! -f "$HOME_DIR/config.toml" ]; then
  {
    printf '[model]\nbase_url = "%s"\napi_key = "sk-test"\nname = "scripted"\n' "$MODEL_URL"
    printf '[telegram]\napi_url = "%s"\ntoken = "%s"\n' "$TELEGRAM_URL" "$TELEGRAM_TOKEN"
    printf '[sandbox]\nbackend = "%s"\n' "$2"
    printf '%s\n' "${MORE_CONFIG:-}"
    for id in {1001..1100}; do
      printf '[[people]]\nname = "user%s"\nrole = "member"\n' "$id"
      printf 'ids = ["telegram:%s", "slack:U%s", "discord:%s"]\n' "$id" "$id" "$id"
    done
  } >"$HOME_DIR/config.toml"
fi
exec "$1" serve
