package cli

import (
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"waybill/internal/cli/client"
	"waybill/internal/config"
	"waybill/internal/contract"
	"waybill/internal/doctor"
	"waybill/internal/fault"
	"waybill/internal/mcpwire"
)

// doctorFlags are those that are not doctor.Options.
type doctorFlags struct {
	headers, env []string
	caFile       string
	junit        string
	asJSON       bool
}

func doctorCommand(a *app) *cobra.Command {
	var flags doctorFlags
	var options doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor [URL | SERVER... | -- COMMAND ARG...]",
		Short: "Find out why a server hangs or fails in real clients",
		Long: `Check an MCP server's transport, handshake, catalog and calls, and name each fault
with its evidence and its fix. With no argument, check every configured server.

The doctor calls only a read-only tool that needs no arguments, unless you name a
call. It exits 1 if it finds an error: something that makes real clients fail or hang.`,
		Example: `  waybill doctor https://crm.example/mcp -H "Authorization: Bearer $TOKEN"
  waybill doctor -- npx -y @modelcontextprotocol/server-filesystem .
  waybill doctor files --call read_file '{"path": "README.md"}'`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var command []string
			if dash := cmd.ArgsLenAtDash(); dash >= 0 {
				if args, command = args[:dash], args[dash:]; len(command) == 0 {
					return usagef("-- must be followed by the command that starts the server")
				}
			}
			if cmd.Flags().Changed("timeout") && options.Timeout <= 0 || options.Hold < 0 {
				return usagef("--timeout and --hold must be more than zero")
			}
			if args, options.Arguments, err = takeArguments(args, options.Tool); err != nil {
				return err
			}
			servers, err := a.patients(args, command, flags)
			if err != nil {
				return err
			}
			if options.Tool != "" && len(servers) > 1 {
				return usagef("--call needs one server to be named")
			}
			progress := showProgress(a.err, len(servers))
			options.Progress = progress.tell
			diagnosis := doctor.Diagnose(cmd.Context(), servers, options)
			if progress.stop(); cmd.Context().Err() != nil {
				return cmd.Context().Err()
			}
			return a.deliver(diagnosis, flags)
		},
	}
	f := cmd.Flags()
	f.DurationVar(&options.Timeout, "timeout", 0, "wait this long for each answer (default 10s, and 30s for a process to start)")
	f.StringVar(&options.Tool, "call", "", "call this `TOOL`; its arguments may follow as JSON")
	f.StringArrayVarP(&flags.headers, "header", "H", nil, "send this `HEADER`, as \"Name: value\", to a URL")
	f.StringVar(&flags.caFile, "ca", "", "also trust the certificates in this `FILE` for a URL")
	f.StringArrayVarP(&flags.env, "env", "e", nil, "give a command this `VARIABLE`, as NAME=value, or as NAME to pass on yours")
	f.DurationVar(&options.Hold, "hold", 0, "watch the GET stream for this long, to catch a proxy that cuts quiet streams (default 1s)")
	f.BoolVar(&flags.asJSON, "json", false, "print JSON")
	f.StringVar(&flags.junit, "junit", "", "also write JUnit XML to `FILE`")
	return cmd
}

// takeArguments takes the JSON of `--call TOOL JSON` out of args.
func takeArguments(args []string, tool string) (rest []string, arguments jsontext.Value, err error) {
	i := slices.IndexFunc(args, func(arg string) bool { return strings.IndexAny(strings.TrimSpace(arg), "{[") == 0 })
	if i < 0 {
		return args, nil, nil
	}
	if tool == "" {
		return nil, nil, usagef("JSON arguments need --call TOOL")
	}
	object, err := mcpwire.ParseObject([]byte(args[i]))
	if err != nil {
		return nil, nil, usagef("the arguments of --call are not a JSON object: %s", err)
	}
	return slices.Delete(slices.Clone(args), i, i+1), object.JSON(), nil
}

// patients returns the servers that the command line names.
func (a *app) patients(args, command []string, flags doctorFlags) ([]*config.Server, error) {
	isURL := len(args) > 0 && strings.Contains(args[0], "://")
	var server *config.Server
	var err error
	switch {
	case len(command) > 0 && len(args) > 0, isURL && len(args) > 1:
		return nil, usagef("name one URL, one command after --, or configured servers")
	case len(flags.env) > 0 && len(command) == 0:
		return nil, usagef("--env is for a command after --")
	case (len(flags.headers) > 0 || flags.caFile != "") && !isURL:
		return nil, usagef("--header and --ca are for a URL")
	case len(command) > 0:
		server, err = commandPatient(command, flags.env)
	case isURL:
		server, err = a.urlPatient(args[0], flags)
	default:
		return a.configuredPatients(args)
	}
	if err != nil {
		return nil, err
	}
	return config.Static(config.Config{Servers: []*config.Server{server}}).Current().Servers, nil
}

func commandPatient(command, env []string) (*config.Server, error) {
	s := &config.Server{Name: filepath.Base(command[0]), Command: command[0], Args: command[1:], Env: map[string]string{}}
	for _, variable := range env {
		name, value, ok := strings.Cut(variable, "=")
		if !ok {
			if value, ok = os.LookupEnv(name); !ok {
				return nil, usagef("--env %s names a variable that is not set", name)
			}
		}
		s.Env[name] = value
	}
	return s, nil
}

func (a *app) urlPatient(address string, flags doctorFlags) (*config.Server, error) {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, usagef("the URL must begin with http:// or https:// and name a host")
	}
	s := &config.Server{Name: u.Host, URL: address, CAFile: flags.caFile, Headers: map[string]string{}}
	for _, header := range flags.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, usagef(`write each --header as "Name: value"`)
		}
		s.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	// Waybill's own gateway gets the token that any other command would send it.
	if c, err := client.Find(a.daemon()); err == nil && len(s.Headers) == 0 && c.Endpoint().URL == u.Scheme+"://"+u.Host {
		s.Headers["Authorization"] = "Bearer " + c.Endpoint().Token
	}
	return s, nil
}

func (a *app) configuredPatients(names []string) (servers []*config.Server, err error) {
	cfg, err := config.Load(a.config)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		server := cfg.Server(name)
		if server == nil {
			return nil, fault.New(fault.User, "unknown-server", "%s has no server %q", a.config, name).
				WithRemedy("a URL begins with http:// or https://, and a command comes after --")
		}
		if !slices.Contains(servers, server) {
			servers = append(servers, server)
		}
	}
	if len(names) == 0 {
		servers = slices.DeleteFunc(slices.Clone(cfg.Servers), func(s *config.Server) bool { return s.Disabled })
	}
	if len(servers) == 0 {
		return nil, fault.New(fault.User, "no-servers", "%s has no server to check", a.config).
			WithRemedy("name one: `waybill doctor URL`, or `waybill doctor -- COMMAND`")
	}
	return servers, nil
}

func (a *app) deliver(d contract.Diagnosis, flags doctorFlags) error {
	if !flags.asJSON {
		printDiagnosis(a.out, d)
	} else if err := a.out.JSON(d); err != nil {
		return err
	}
	if flags.junit != "" {
		data, err := doctor.JUnit(d)
		if err == nil {
			err = os.WriteFile(flags.junit, data, 0o644)
		}
		if err != nil {
			return err
		}
	}
	if d.Count(contract.SeverityError) > 0 {
		return exitFailed
	}
	return nil
}
