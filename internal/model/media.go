package model

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"waybill/internal/ledger"
	"waybill/internal/model/toolrules"
)

const (
	pdfType = "application/pdf"
	// maxPDF keeps one document well inside every provider's request limit.
	maxPDF = 20 << 20
	// imageTokens and pageTokens are rough costs, until the provider reports usage.
	imageTokens = 1600
	pageTokens  = 2000
)

// A piece is text, an image or a PDF, in a form that every provider accepts.
type piece struct {
	text string
	// native is a block of the Messages API, in the place of all else.
	native jsontext.Value
	// The rest is set for a file only.
	name, mediaType string
	data            []byte
	block           string // its name in an Amendment
}

func (p piece) base64() string  { return base64.StdEncoding.EncodeToString(p.data) }
func (p piece) dataURL() string { return "data:" + p.mediaType + ";base64," + p.base64() }

func (p piece) tokens() int {
	switch p.mediaType {
	case "":
		return toolrules.Tokens(len(p.text))
	case pdfType:
		return pageTokens * max(1, bytes.Count(p.data, []byte("/Type /Page")))
	default:
		return imageTokens
	}
}

// filePiece goes by what a file holds, since its label is often wrong.
func (t *Transcript) filePiece(file ledger.Attachment) piece {
	describe := func(reason string) piece {
		return piece{text: fmt.Sprintf("[%s (%s, %d bytes) is left out: %s]", file.Name, file.MediaType, len(file.Data), reason)}
	}
	if isText(file.Data) {
		return piece{text: fmt.Sprintf("<file name=%q>\n%s\n</file>", file.Name, file.Data)}
	}
	p := piece{name: file.Name, mediaType: pdfType, data: file.Data, block: digest(file.Data)}
	switch {
	case t.amended.textOnly:
		return describe("this model reads only text")
	case t.amended.blocks[p.block]:
		return describe("the provider refused it")
	case !isPDF(file.Data):
		var err error
		if p.mediaType, p.data, err = fitImage(file.Data); err != nil {
			return describe(err.Error())
		}
	case len(file.Data) > maxPDF:
		return describe(fmt.Sprintf("a PDF may have %d MiB at most", maxPDF>>20))
	}
	return p
}

func isPDF(data []byte) bool { return bytes.HasPrefix(data, []byte("%PDF-")) }

func isText(data []byte) bool {
	return !isPDF(data) && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
