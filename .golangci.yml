version: "2"
run:
  build-tags: [peers, cluster, release]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, intrange, misspell, modernize, nilerr, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
  settings:
    # Imports point down: see docs/architecture.md.
    depguard:
      rules:
        ground:
          files: ["**/internal/{fault,config,ledger,access,contract,capture}/**", "!$test"]
          list-mode: lax
          allow: [waybill/internal/access, waybill/internal/contract, waybill/internal/fault, waybill/internal/config, waybill/internal/ledger]
          deny: [{ pkg: waybill/, desc: the ground floor imports nothing above it }]
        edges:
          files: ["**/internal/{model,upstream,mcpwire,search,telemetry}/**", "!$test"]
          list-mode: lax
          allow: [waybill/internal/access, waybill/internal/contract, waybill/internal/fault, waybill/internal/config, waybill/internal/ledger, waybill/internal/mcpwire, waybill/internal/model, waybill/internal/upstream, waybill/internal/search]
          deny: [{ pkg: waybill/, desc: edges import only edges and the ground floor }]
        work:
          files: ["**/internal/{schedule,turn,dispatch}/**", "!$test"]
          list-mode: lax
          deny: &doors
            - { pkg: waybill/internal/api, desc: no door is imported from below or by another door }
            - { pkg: waybill/internal/gateway, desc: no door is imported from below or by another door }
            - { pkg: waybill/internal/connector, desc: no door is imported from below or by another door }
            - { pkg: waybill/internal/doctor, desc: no door is imported from below or by another door }
            - { pkg: waybill/internal/probe, desc: no door is imported from below or by another door }
            - { pkg: waybill/internal/cli, desc: nothing imports the entry floor }
            - { pkg: waybill/internal/daemon, desc: nothing imports the entry floor }
        doors:
          files: ["**/internal/{api,gateway,connector,doctor,probe,explain}/*.go", "!$test"]
          list-mode: lax
          deny: *doors
formatters:
  enable: [gofmt]
