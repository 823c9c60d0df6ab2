# Needs no model:
#   wf run workflows/rollout.yaml -i version=1.4.0 -i 'urls=["https://eu.example.com/version"]'
description: Watch some servers until each reports the new version, and say which never did.
inputs:
  version: string
  urls: list<string>
nodes:
  servers:
    batch:                                # all servers at once
      over: "{{ input.urls }}"
      as: url
      nodes:
        watch:
          loop:                           # each is asked up to three times
            times: 3
            collect: "{{ seen.version }}"
            nodes:
              fetch:
                http: "{{ url }}"
                next:
                  - read if fetch.text is startingwith("{")
                  - plain
              read:
                json: {parse: "{{ fetch.text }}"}
                next: seen
              plain:
                text: "{{ fetch.text | trim }}"
                next: seen
              seen:
                merge: {version: ["{{ read.value.version }}", "{{ plain.text }}"]}    # whichever branch ran
                next:
                  - break if seen.version == input.version or index == 2
                  - pause
              pause:
                wait: 30s                 # survives a restart
      collect: {url: "{{ url }}", version: "{{ watch.results | last }}"}
      where: result.version != input.version
outputs:
  behind: "{{ servers.filtered }}"
