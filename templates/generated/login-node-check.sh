refuse() { echo "$1" >&2; exit 1; }
[[ -x {{ binary }} ]] || refuse "the farm program is not there"
[[ -w {{ farm_dir }} ]] || refuse "the farm directory cannot be written from there"
PATH={{ search_path }} command -v sbatch || refuse "sbatch is not there"
