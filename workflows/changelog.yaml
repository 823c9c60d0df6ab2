# Needs no model. In a Git repository:
#   wf run workflows/changelog.yaml -i count=30
description: Write release notes from the latest commits.
inputs:
  count: {type: int, default: 20}
nodes:
  log:
    shell: [git, log, --no-merges, "--max-count={{ input.count }}", "--format=%h %s"]
    next:
      - sort if log.status == 0           # a failing status is a result, to be routed on
      - stop
  sort:
    code:
      with: {log: "{{ log.stdout }}"}
      returns: "{changes: list<{section: string, line: string}>}"
      python: |
        import re

        SECTIONS = {"add": "New", "feat": "New", "fix": "Fixed", "mend": "Fixed"}

        def change(line):
            commit, _, subject = line.partition(" ")
            verb = re.split(r"\W", subject.lower())[0]
            return {"section": SECTIONS.get(verb, "Changed"), "line": f"{subject} ({commit})"}

        def main(args):
            return {"changes": [change(line) for line in args.params["log"].splitlines()]}
    next: write
  write:
    code:
      with: {changes: "{{ sort.changes }}"}
      returns: {text: string}
      javascript: |
        function main({ params }) {
          const sections = Object.entries(Object.groupBy(params.changes, (change) => change.section));
          const list = (changes) => changes.map((change) => `- ${change.line}`).join("\n");
          return { text: sections.map(([title, changes]) => `## ${title}\n${list(changes)}`).join("\n\n") };
        }
  stop:
    fail: "cannot read the log: {{ log.stderr | trim }}"
