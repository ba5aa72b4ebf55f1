package files

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/color"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/webp" // imaging brings the other formats
)

const (
	// PictureBytes is the most that a picture takes in a request, before base64.
	PictureBytes = 600 << 10

	longestSide = 1568 // models scale a larger picture down themselves
	maxPixels   = 120_000_000
)

// Picture makes a large picture small enough for a model.
type Picture struct{ Path string }

// Shrink returns a JPEG, in base64.
func (p Picture) Shrink() (string, error) {
	var content bytes.Buffer
	if err := load(Local(p.Path), &content); err != nil {
		return "", err
	}
	if size, _, err := image.DecodeConfig(bytes.NewReader(content.Bytes())); err != nil {
		return "", err
	} else if size.Width*size.Height > maxPixels {
		return "", fmt.Errorf("it has over %d megapixels", maxPixels/1_000_000)
	}
	picture, err := imaging.Decode(&content, imaging.AutoOrientation(true))
	for side := longestSide; err == nil; side = side * 3 / 4 {
		picture = imaging.Fit(picture, side, side, imaging.Box)
		paper := imaging.New(picture.Bounds().Dx(), picture.Bounds().Dy(), color.White) // JPEG would show what is clear as black
		content.Reset()
		if err = imaging.Encode(&content, imaging.Overlay(paper, picture, image.Point{}, 1), imaging.JPEG, imaging.JPEGQuality(85)); content.Len() <= PictureBytes {
			break
		}
	}
	if err != nil {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(content.Bytes()), nil
}
