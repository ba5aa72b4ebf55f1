package model

import (
	"bytes"
	"encoding/json"
)

// A picture costs about as many tokens as this many bytes of text, whatever its size.
const pictureWeight = 4500

var (
	withParts   = []byte(`{"role":"user","content":[`)
	picturePart = []byte(`{"type":"image_url"`) // in a text the quotes would be escaped
)

type part struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitempty"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
}

type pictureMessage struct {
	Role    Role   `json:"role"`
	Content []part `json:"content"`
}

func (m Message) withPictures() pictureMessage {
	parts := []part{{Type: "text", Text: m.Content}}
	for _, picture := range m.Pictures {
		parts = append(parts, part{Type: "image_url"})
		parts[len(parts)-1].Image.URL = picture
	}
	return pictureMessage{User, parts}
}

// Decode is the reverse of Encode.
func Decode(encoded json.RawMessage) (m Message, err error) {
	if !HasPictures(encoded) {
		return m, json.Unmarshal(encoded, &m)
	}
	var decoded pictureMessage
	err = json.Unmarshal(encoded, &decoded)
	for _, part := range decoded.Content {
		if m.Role, m.Content = User, m.Content+part.Text; part.Image.URL != "" {
			m.Pictures = append(m.Pictures, part.Image.URL)
		}
	}
	return m, err
}

// WithoutPictures returns an encoded message with a note in their place.
func WithoutPictures(encoded json.RawMessage) json.RawMessage {
	if !HasPictures(encoded) {
		return encoded
	}
	m, _ := Decode(encoded) // it was encoded here
	return m.Blind().Encode()
}

// Blind returns m with a note in place of any pictures.
func (m Message) Blind() Message {
	if m.Pictures != nil {
		m.Content, m.Pictures = "[You cannot see this message's pictures]\n"+m.Content, nil
	}
	return m
}

// PictureWeight is what a data URL adds to Weight.
func PictureWeight(url string) int { return pictureWeight + len(url)/100 }

// HasPictures reports whether an encoded message has any.
func HasPictures(encoded json.RawMessage) bool { return bytes.HasPrefix(encoded, withParts) }

// Weight is how much of the window an encoded message takes, in bytes of text. A share of each
// picture's own bytes counts too, which bounds the size of a request.
func Weight(encoded json.RawMessage) int {
	if !HasPictures(encoded) {
		return len(encoded)
	}
	text := max(bytes.Index(encoded, picturePart), 0)
	return text + pictureWeight*bytes.Count(encoded, picturePart) + (len(encoded)-text)/100
}
