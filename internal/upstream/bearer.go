package upstream

import (
	"maps"
	"strings"
)

// WithBearer returns an instance of a configured HTTP server that presents a
// caller's token in the place of the owner's. The caller must close it.
func (p *Pool) WithBearer(name, bearer string) (*Server, error) {
	common, err := p.Server(name)
	if err != nil {
		return nil, err
	}
	entry := *common.Config()
	// Under its own name, a change of the config would give it the owner's token back.
	entry.Name += " (with the caller's token)"
	entry.Headers = map[string]string{}
	maps.Copy(entry.Headers, common.Config().Headers)
	maps.DeleteFunc(entry.Headers, func(header, _ string) bool { return strings.EqualFold(header, "Authorization") })
	entry.Headers["Authorization"] = "Bearer " + bearer
	entry.Secrets = append([]string{bearer}, entry.Secrets...)
	s := p.newServer(&entry, nil, private)
	return s, p.adopt(s)
}
