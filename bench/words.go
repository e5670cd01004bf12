package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

var (
	commonWords = strings.Fields("the of and to invoice order a in is that for with on customer shipment report draft total " +
		"pending review as by from at this which after before every schedule budget")
	syllables = strings.Fields("ka lo mi ren tu sha vel dor in es qua bri on al ter por ni gé ü ста")
)

// vocabulary is how many different words there are.
const vocabulary = 30_000

// word follows Zipf's law, as real text does: the nth word is n times rarer than the first.
func word(random *rand.Rand) string {
	rank := int(math.Pow(vocabulary, random.Float64())) - 1
	if rank < len(commonWords) {
		return commonWords[rank]
	}
	var b strings.Builder
	for ; rank > 0; rank /= len(syllables) {
		b.WriteString(syllables[rank%len(syllables)])
	}
	return b.String()
}

// sentence has about so many words.
func sentence(random *rand.Rand, length int) string {
	words := make([]string, 1+length/2+random.IntN(length))
	for i := range words {
		words[i] = word(random)
	}
	return strings.Join(words, " ")
}

// markdown is a paragraph, a list and a block of code.
func markdown(random *rand.Rand) string {
	return fmt.Sprintf("%s **%s**.\n\n- %s\n- %s\n\n```go\ntotal := sum(%q)\n```\n\n",
		sentence(random, 30), sentence(random, 2), sentence(random, 8), sentence(random, 8), sentence(random, 2))
}

// document is lines with quotes and tabs, which take at most size bytes as a JSON string.
func document(size int) string {
	const fresh = 256 << 10 // More than this repeats, as making words is slow.
	random := rand.New(rand.NewPCG(5, 6))
	var b strings.Builder
	encoded := 0
	for encoded < min(size, fresh) {
		line := fmt.Sprintf("%s\t\"%s\"\n", sentence(random, 10), word(random))
		if encoded += len(line) + len(`\\\\`); encoded <= size {
			b.WriteString(line)
		}
	}
	return strings.Repeat(b.String(), max(1, size/encoded))
}

func pick(random *rand.Rand, from []string) string { return from[random.IntN(len(from))] }
