package mock

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"
)

const (
	defaultDimensions = 64
	// maxValues bounds a reply to about 200 MB.
	maxValues = 16 << 20
)

func newEmbeddingsReply(model string, r request) (reply, error) {
	inputs, tokens, err := embeddingInputs(r.fields["input"])
	if err != nil {
		return reply{}, err
	}
	dimensions := int64(defaultDimensions)
	if asked := r.fields["dimensions"]; asked.Type != gjson.Null {
		dimensions = asked.Int()
	}
	if most := int64(maxValues / len(inputs)); dimensions < 1 || dimensions > most {
		return reply{}, fmt.Errorf("'dimensions' must be from 1 to %d for this many inputs", most)
	}
	appendVector := appendFloats
	switch r.fields["encoding_format"].Str {
	case "", "float":
	case "base64":
		appendVector = appendBase64
	default:
		return reply{}, errors.New("'encoding_format' must be float or base64")
	}

	return reply{promptTokens: tokens, whole: func() []byte {
		body := []byte(`{"object":"list","data":[`)
		vector := make([]float32, dimensions)
		for i, input := range inputs {
			if i > 0 {
				body = append(body, ',')
			}
			embed(vector, input.Raw)
			body = fmt.Appendf(body, `{"object":"embedding","index":%d,"embedding":`, i)
			body = append(appendVector(body, vector), '}')
		}
		return fmt.Appendf(body, `],"model":%s,"usage":{"prompt_tokens":%d,"total_tokens":%[2]d}}`, model, tokens)
	}}, nil
}

// embeddingInputs accepts a string, an array of tokens, or an array of either.
func embeddingInputs(field gjson.Result) (inputs []gjson.Result, tokens int, err error) {
	errShape := errors.New("'input' must be a string, an array of tokens, or an array of either")
	inputs = []gjson.Result{field}
	if field.IsArray() && field.Get("0").Type != gjson.Number {
		inputs = field.Array()
	}
	for _, input := range inputs {
		switch {
		case input.Type == gjson.String:
			tokens += tokensIn(len(input.Str))
		case input.IsArray() && input.Get("0").Type == gjson.Number:
			tokens += strings.Count(input.Raw, ",") + 1
		default:
			return nil, 0, errShape
		}
	}
	if len(inputs) == 0 {
		return nil, 0, errShape
	}
	return inputs, tokens, nil
}

// embed fills in a unit vector that depends only on the input, so that every mock gives the same one.
func embed(vector []float32, input string) {
	random := rand.New(rand.NewPCG(xxhash.Sum64String(input), 0))
	squares := 0.0
	for i := range vector {
		value := random.Float64() - 0.5
		vector[i] = float32(value)
		squares += value * value
	}
	length := float32(math.Sqrt(squares))
	for i := range vector {
		vector[i] /= length
	}
}

func appendFloats(body []byte, vector []float32) []byte {
	separator := byte('[')
	for _, value := range vector {
		body = strconv.AppendFloat(append(body, separator), float64(value), 'g', -1, 32)
		separator = ','
	}
	return append(body, ']')
}

func appendBase64(body []byte, vector []float32) []byte {
	packed := make([]byte, 0, 4*len(vector))
	for _, value := range vector {
		packed = binary.LittleEndian.AppendUint32(packed, math.Float32bits(value))
	}
	return append(base64.StdEncoding.AppendEncode(append(body, '"'), packed), '"')
}
