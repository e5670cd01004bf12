package upstream

import (
	"sync"

	"waybill/internal/search"
)

// maxIndexes is how many different catalogs a Searcher keeps indexed.
const maxIndexes = 8

// A Searcher finds tools in catalogs, indexing each catalog once. The zero value
// is ready to use, from any number of goroutines.
type Searcher struct {
	mu      sync.Mutex
	indexes map[uint64]*search.Index
}

// Search returns up to limit tools for a query, best first.
func (s *Searcher) Search(catalog *Catalog, query string, limit int) (found []*Tool) {
	for _, position := range s.index(catalog).Search(query, limit) {
		for _, listing := range catalog.Servers {
			if position < len(listing.Tools) {
				found = append(found, listing.Tools[position])
				break
			}
			position -= len(listing.Tools)
		}
	}
	return found
}

func (s *Searcher) index(catalog *Catalog) *search.Index {
	s.mu.Lock()
	defer s.mu.Unlock()
	if index := s.indexes[catalog.Version]; index != nil {
		return index
	}
	var tools []search.Tool
	for _, listing := range catalog.Servers {
		for _, tool := range listing.Tools {
			tools = append(tools, search.Tool{Name: tool.Alias, Description: tool.Description, InputSchema: tool.InputSchema})
		}
	}
	if s.indexes == nil || len(s.indexes) == maxIndexes {
		s.indexes = map[uint64]*search.Index{}
	}
	s.indexes[catalog.Version] = search.New(tools)
	return s.indexes[catalog.Version]
}
