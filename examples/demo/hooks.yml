# These need only bash. They reach no host, and write only in the attempt's own folder, $CONF_DIR.
apiVersion: v1
kind: ConfigMap
metadata:
  name: demo-hooks
data:
  list-hosts.sh: |
    #!/usr/bin/env bash
    set -euo pipefail
    echo "The hosts of $CLUSTER_NAME:"
    while read -r key value; do
      if [[ $key == ansible_host: ]]; then
        echo "  $host at $value"
        echo "$value $host" >> "$CONF_DIR/addresses"
      fi
      host=${key%:}
    done < "$CONF_DIR/hosts.yml"

  render-hosts.sh: |
    #!/usr/bin/env bash
    set -euo pipefail
    : > "$CONF_DIR/etc-hosts"
    while read -r address host; do
      while read -r taken owner _; do
        if [[ $taken == "$address" ]]; then
          echo "$host and $owner both have the address $address" >&2
          exit 3
        fi
      done < "$CONF_DIR/etc-hosts"
      echo "$address $host $host.$CLUSTER_NAME.internal" >> "$CONF_DIR/etc-hosts"
    done < "$CONF_DIR/addresses"

  show-result.sh: |
    #!/usr/bin/env bash
    set -euo pipefail
    echo "The hosts file is ready:"
    echo "$(< "$CONF_DIR/etc-hosts")"

  raise-alarm.sh: |
    #!/usr/bin/env bash
    echo "No hosts file was made for $CLUSTER_NAME. Check its inventory."
