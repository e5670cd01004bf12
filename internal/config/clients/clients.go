// Package clients moves MCP servers between other clients' config files and
// Waybill's. Each operation first makes a Plan, which writes nothing until it is
// applied.
package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// A Client is a program that keeps MCP servers in files of its own.
type Client struct {
	// Name is for the command line, and Title for prose.
	Name, Title string
	// literal says that the client expands no placeholders.
	literal bool
	// followsProject says that servers in the user's own file start in whichever
	// project is open.
	followsProject bool
	places         func(Machine) []place
}

// A Machine says where things are.
type Machine struct {
	// Home is the user's folder, and AppConfig the one from os.UserConfigDir.
	Home, AppConfig string
	// Project is the folder whose own files count too, if any.
	Project string
	// Program, Config and Data are Waybill's.
	Program, Config, Data string
}

// A place is an object of servers in a file.
type place struct {
	file    string
	section []string
	// project is the folder that the servers belong to, or empty for the user's own.
	project string
}

// All lists the clients that Waybill knows.
var All = []*Client{
	{Name: "claude-desktop", Title: "Claude Desktop", literal: true, places: claudeDesktop},
	{Name: "claude-code", Title: "Claude Code", followsProject: true, places: claudeCode},
	{Name: "cursor", Title: "Cursor", followsProject: true, places: cursor},
	{Name: "vscode", Title: "VS Code", followsProject: true, places: vsCode},
	{Name: "codex", Title: "Codex", literal: true, followsProject: true, places: codex},
}

// Find returns the client with this name, or nil.
func Find(name string) *Client {
	if i := slices.IndexFunc(All, func(c *Client) bool { return c.Name == name }); i >= 0 {
		return All[i]
	}
	return nil
}

func user(section string, path ...string) place {
	return place{file: filepath.Join(path...), section: []string{section}}
}

// withProject adds a file of the project to places. In the home folder, a project's
// file and the user's own can be one and the same.
func (m Machine) withProject(places []place, section, name string) []place {
	file := filepath.Join(m.Project, name)
	if m.Project == "" || slices.ContainsFunc(places, func(p place) bool { return p.file == file }) {
		return places
	}
	return append(places, place{file, []string{section}, m.Project})
}

func claudeDesktop(m Machine) []place {
	const name = "claude_desktop_config.json"
	places := []place{user("mcpServers", m.AppConfig, "Claude", name)}
	if local := os.Getenv("LOCALAPPDATA"); local != "" {
		packaged, _ := filepath.Glob(filepath.Join(local, "Packages", "Claude_*", "LocalCache", "Roaming", "Claude", name))
		for _, file := range packaged {
			places = append(places, user("mcpServers", file))
		}
	}
	return places
}

func claudeCode(m Machine) []place {
	places := []place{user("mcpServers", cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), m.Home), ".claude.json")}
	if m.Project != "" {
		places = append(places, place{places[0].file, []string{"projects", filepath.ToSlash(m.Project), "mcpServers"}, m.Project})
	}
	return m.withProject(places, "mcpServers", ".mcp.json")
}

func cursor(m Machine) []place {
	return m.withProject([]place{user("mcpServers", m.Home, ".cursor", "mcp.json")}, "mcpServers", ".cursor/mcp.json")
}

func vsCode(m Machine) []place {
	places := []place{
		user("servers", m.AppConfig, "Code", "User", "mcp.json"),
		user("mcpServers", cmp.Or(os.Getenv("COPILOT_HOME"), filepath.Join(m.Home, ".copilot")), "mcp-config.json"),
	}
	return m.withProject(m.withProject(places, "servers", ".vscode/mcp.json"), "mcpServers", ".mcp.json")
}

func codex(m Machine) []place {
	own := user("mcp_servers", cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(m.Home, ".codex")), "config.toml")
	return m.withProject([]place{own}, "mcp_servers", ".codex/config.toml")
}
