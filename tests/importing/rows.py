"""Builders of beads rows, and helpers that look up what they were imported as."""


def day(number):
    return f"2026-01-{number:02}T09:00:00Z"


def bead(id, *links, updated=1, **fields):
    """Return a beads row. Each link is a type and a target."""
    row = {"id": id, "title": f"Work on {id}", "status": "open", "priority": 2, "issue_type": "task"}
    row |= {"created_at": day(1), "updated_at": day(updated)}
    if links:
        row["dependencies"] = [{"issue_id": id, "depends_on_id": target, "type": kind} for kind, target in links]
    return row | fields


def memory_row(key, value):
    return {"_type": "memory", "key": key, "value": value}


def shown(memory, reference):
    return memory.show(reference)


def counts(report):
    return report.created, report.updated, report.unchanged


def ids_by_reason(findings):
    return {finding.reason: finding.ids for finding in findings}
