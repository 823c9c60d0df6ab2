# Needs no model, key or network:
#   wf run workflows/commit.yaml --query "Added a dark theme."
description: Check a commit's subject against Conventional Commits, and mend it one fault at a time.
inputs:
  query: {type: string, description: The subject line}
vars:                                     # what `assign` may change as the run goes
  subject: "{{ input.query | trim }}"
  types: [feat, fix, docs, style, refactor, perf, test, build, ci, chore, revert]
  verbs: {added: add, adds: add, fixed: fix, fixes: fix, removed: remove, removes: remove, updated: update, updates: update}
nodes:
  read:                                   # the first node is the start
    set:
      prefix: "{{ vars.subject.split(': ')[0] if ': ' in vars.subject else '' }}"
      summary: "{{ vars.subject.split(': ', 1) | last }}"
      verb: "{{ vars.subject.split(': ', 1) | last | lower | split(' ') | first }}"
    next:                                 # the first route that holds is taken
      - add_type if not read.prefix
      - unknown_type if read.prefix.split('(')[0].rstrip('!') not in vars.types
      - mend_verb if read.verb in vars.verbs
      - drop_stop if read.summary.endswith('.')
      - too_long if vars.subject | length > 72
      - exit
  add_type:
    assign:
      subject: "{{ 'fix' if read.verb.startswith('fix') else 'feat' if read.verb.startswith('add') else 'chore' }}: {{ vars.subject }}"
    next: read                            # a cycle: check the mended subject again
  mend_verb:
    assign: {subject: "{{ read.prefix }}: {{ vars.verbs[read.verb] }}{{ read.summary[read.verb | length:] }}"}
    next: read
  drop_stop:
    assign: {subject: "{{ vars.subject.rstrip('.') }}"}
    next: read
  unknown_type:
    fail: "`{{ read.prefix }}` is no type of commit; use one of {{ vars.types | join(', ') }}"
  too_long:
    fail: "the subject has {{ vars.subject | length }} characters; keep it to 72"
outputs:
  subject: "{{ vars.subject }}"
