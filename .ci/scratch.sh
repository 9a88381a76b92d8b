# Sourced from the checkout's root. Makes $scratch, a folder outside the checkout, and in it
# `venv`, an environment that has ccm's dependencies and no ccm.
python=$(realpath "${VENV:-.venv}")/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$python" -m venv --without-pip "$scratch/venv"

# A folder that is added in this way does not bring the editable install along.
packages=$("$scratch/venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
"$python" -c 'import sys; print(*(p for p in sys.path if p.endswith("site-packages")), sep="\n")' \
    >"$packages/dependencies.pth"

install_ccm() {
    "$scratch/venv/bin/python" -m pip install --quiet --no-deps --ignore-installed "$@"
}
