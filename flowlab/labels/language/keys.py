"""Every key of a pack file, and what it means. The reference in docs/rules.md is made from these."""

LANGUAGE = 2

PACK_KEYS = {
    "version": "Of the language. In version `1`, a time of day is one instant",
    "title": "One line that says what the pack labels",
    "source": "Where its facts come from. Rules with no `source` of their own cite this",
    "checked": "What was checked on real data",
    "timezone": "`UTC`, an offset such as `-03:00`, or a name such as `America/Halifax`. "
    "It serves times that carry no zone, and schedules are shown in it",
    "covers": "Required. `{start: ..., end: ...}`, a list of them, or `always`. "
    "Inside, a flow that no rule claims is benign; outside, every flow is unlabelled",
    "timeouts": "`{idle: ..., active: ...}`: the seconds that the conditions were tuned for",
    "keep_duplicates": "`true` if the conditions were tuned on flows that count copies of packets",
    "slack": "Seconds by which every window is widened at both ends. `--slack` replaces it",
    "clock_offset": "Seconds to add to every time. `--clock-offset` replaces it",
    "hosts": "Named sets of addresses, CIDR blocks and sets named above",
    "classes": "`Class: Family`, or `Class: {family: ..., aliases: [...]}`. "
    "With it, any other label is an error; without it, each label is its own family",
    "rename": "`Old: New` for each class that gets another name, as `--label-map` gives them",
    "extra_columns": "Columns of other tools, or of your own features, that conditions may name",
    "rules": "Required. The rules, of which the first that matches wins",
}

RULE_KEYS = {
    "id": "Required. A unique name, stored in the `rule` column",
    "label": "The class. `BENIGN` makes an exception to the rules below it, and `unknown` leaves "
    "flows unlabelled",
    "drop": "`true` leaves matching flows out, and counts them. It takes the place of `label`",
    "attempted": "A category of failed or empty attack, or `true`",
    "reason": "Why the rule is right",
    "source": "Where its facts come from",
    "start": "The flow starts at or after this time",
    "end": "The flow starts at or before this time, which includes the whole of its last unit",
    "src": "Addresses, CIDR blocks or host sets",
    "dst": "The same, for the other end",
    "src_port": "Ports, and ranges such as `1024-65535`. Only TCP, UDP and SCTP flows match",
    "dst_port": "The same, for the other end",
    "protocol": "Names such as `tcp`, or numbers",
    "src_mac": "MAC addresses",
    "dst_mac": "The same, for the other end",
    "capture": "Paths of captures or tables, with the wildcards `*`, `?` and `[0-9]`",
    "where": "A condition on any columns, or a list of conditions that must all hold",
    "direction": "`either` (the default) or `forward`",
    "exact": "A ground-truth CSV in the pack's folder. Its rows give the labels",
    "truth": "Another tool's labelled flows or alerts in the pack's folder, matched by overlap in time",
    "rules": "Makes this a group. Its rules inherit each key that they do not set, and add to its `where`",
}
