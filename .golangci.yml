version: "2"
run:
  build-tags: [peers, cluster, release, live]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, intrange, misspell, modernize, nilerr, nolintlint, unconvert, usestdlibvars, wastedassign]
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
  settings:
    # Imports point down: see docs/architecture.md. Every rule that fits a file holds for it.
    depguard:
      rules:
        unplaced:
          files: ["**/internal/**", "!$test", "!**/internal/{cli,demo,daemon,api,gateway,connector,doctor,probe,explain,schedule,turn,dispatch,model,upstream,mcpwire,search,telemetry,contract,access,config,ledger,fault,capture,testserver}/**"]
          list-mode: lax
          deny: [{ pkg: waybill/, desc: "give this package a floor, here and in docs/architecture.md" }]
        ground:
          files: ["**/internal/{contract,access,config,ledger,fault,capture}/**", "!$test"]
          list-mode: lax
          allow: [
            waybill/internal/contract, waybill/internal/access, waybill/internal/config, waybill/internal/ledger, waybill/internal/fault, waybill/internal/capture,
          ]
          deny: &above [{ pkg: waybill/, desc: imports point down }]
        edges:
          files: ["**/internal/{model,upstream,mcpwire,search,telemetry}/**", "!$test"]
          list-mode: lax
          allow: [
            waybill/internal/model, waybill/internal/upstream, waybill/internal/mcpwire, waybill/internal/search, waybill/internal/telemetry,
            waybill/internal/contract, waybill/internal/access, waybill/internal/config, waybill/internal/ledger, waybill/internal/fault, waybill/internal/capture,
          ]
          deny: *above
        work and doors:
          files: ["**/internal/{schedule,turn,dispatch,api,gateway,connector,doctor,probe,explain}/**", "!$test"]
          list-mode: lax
          allow: [
            waybill/internal/schedule, waybill/internal/turn, waybill/internal/dispatch,
            waybill/internal/model, waybill/internal/upstream, waybill/internal/mcpwire, waybill/internal/search, waybill/internal/telemetry,
            waybill/internal/contract, waybill/internal/access, waybill/internal/config, waybill/internal/ledger, waybill/internal/fault, waybill/internal/capture,
          ]
          deny: *above
        entry:
          files: ["**/internal/{cli,demo,daemon}/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: waybill/test/, desc: it is for tests }, { pkg: waybill/internal/testserver, desc: it is for tests }]
        below cli:
          files: ["**/internal/daemon/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: waybill/internal/cli, desc: commands start the daemon }, { pkg: waybill/internal/demo, desc: the demo starts a daemon }]
        below schedule:
          files: ["**/internal/{turn,dispatch}/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: waybill/internal/schedule, desc: schedule runs turns }]
        below turn:
          files: ["**/internal/dispatch/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: waybill/internal/turn, desc: turns make calls }]
        below upstream:
          files: ["**/internal/{model,mcpwire,search,telemetry}/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: waybill/internal/upstream, desc: upstream is the top of the edges }]
        below model:
          files: ["**/internal/{upstream,mcpwire,search,telemetry}/**", "!$test"]
          list-mode: lax
          deny: [{ pkg: waybill/internal/model, desc: servers know nothing of models }]
formatters:
  enable: [gofmt]
