# shellcheck shell=bash
# Sourced by the scripts beside it. Whatever they install or write goes under $work.
scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(cd "$scripts/../../.." && pwd)/target/lora
mkdir -p "$work"
PATH=$work/python/bin:$PATH:$work/llama.cpp/bin

# Puts a `python` with these packages on the path. It shares the system's, so an installed PyTorch is used.
need_python() {
  [[ -x $work/python/bin/pip ]] || python3 -m venv --system-site-packages "$work/python"
  python -m pip install --quiet --disable-pip-version-check "$@"
}

need_llama_cpp() {
  command -v llama-quantize >/dev/null && return
  local conda
  conda=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "error: llama.cpp is missing; put its programs on the path, or install micromamba to have them fetched" >&2
    exit 1
  }
  echo "Installing llama.cpp from conda-forge in $work/llama.cpp." >&2
  "$conda" create --quiet --yes --prefix "$work/llama.cpp" --channel conda-forge 'llama.cpp=*=cpu*'
}
