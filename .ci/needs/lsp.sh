# shellcheck shell=bash disable=SC2154
# Real language servers, for the tests of the `lsp_` tools.
pyright=$cache/pyright-1.1.414
command -v npm >/dev/null || { apt-get update -qq && apt-get install -y -qq --no-install-recommends npm >/dev/null; }
if [[ ! -x $pyright/bin/pyright-langserver ]]; then
  npm install --silent --global --prefix "$pyright" pyright@1.1.414
fi
typescript=$cache/typescript-language-server-5.3.0
if [[ ! -x $typescript/bin/typescript-language-server ]]; then
  npm install --silent --global --prefix "$typescript" typescript-language-server@5.3.0 typescript@5.9.3
fi
export PATH=$pyright/bin:$typescript/bin:$PATH
