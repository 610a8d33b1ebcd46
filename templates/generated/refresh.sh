# Opening each folder makes NFS check what this node remembers of it, such as a missing round.
for farm_folder in {{ folders | join(" ") }}; do true 2>/dev/null <"$farm_folder" || true; done
