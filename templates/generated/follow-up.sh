#!/bin/bash
# Written by farm: decides what follows round {{ round }}, once its jobs have ended.
{{ refresh }}
source {{ environment }} || exit
exec {{ binary }} -C {{ farm_dir }} follow-up {{ round }}{{ " --here" if is_on_login_node else "" }}
