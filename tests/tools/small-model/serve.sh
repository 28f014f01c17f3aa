#!/bin/sh
# serve.sh DIR PORT: serves SmolLM2-135M-Instruct with llama.cpp on 127.0.0.1:PORT, in both the
# Anthropic and the chat completions format. What is missing is first installed under DIR, which
# needs micromamba and python3.
set -eu

if [ $# -ne 2 ]; then
  echo "usage: $0 DIR PORT" >&2
  exit 2
fi
here=$(dirname "$(realpath "$0")")
mkdir -p "$1"
dir=$(realpath "$1")
port=$2

# Each step leaves its mark last, so one that was interrupted starts again.
if [ ! -e "$dir/llama.installed" ]; then
  rm -rf "$dir/llama"
  micromamba create --yes --quiet --prefix "$dir/llama" --channel conda-forge 'llama.cpp=*=cpu*' >&2
  touch "$dir/llama.installed"
fi

if [ ! -e "$dir/smol.gguf" ]; then
  python3 -m venv "$dir/venv"
  "$dir/venv/bin/pip" install --quiet gguf huggingface_hub >&2
  "$dir/venv/bin/hf" download HuggingFaceTB/SmolLM2-135M-Instruct --local-dir "$dir/smol" \
    config.json model.safetensors tokenizer.json tokenizer_config.json >&2
  "$dir/venv/bin/python" "$here/to_gguf.py" "$dir/smol" "$dir/smol.partial"
  mv "$dir/smol.partial" "$dir/smol.gguf"
fi

exec "$dir/llama/bin/llama-server" --model "$dir/smol.gguf" --chat-template-file "$here/tools.jinja" \
  --host 127.0.0.1 --port "$port" --offline --no-ui --threads 1 --ctx-size 4096 --parallel 1 --temp 0
