// Package jsonhttp reads bounded JSON requests and writes JSON replies.
package jsonhttp

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// Body reads a body of at most limit bytes.
func Body(r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, limit))
	if err != nil {
		return nil, fmt.Errorf("reading a body of at most %d bytes: %w", limit, err)
	}
	return body, nil
}

// Read decodes a body of at most limit bytes into v.
func Read(r *http.Request, limit int64, v any) error {
	body, err := Body(r, limit)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, v)
}

// ReadStrictly is [Read] for a body in which a misspelt field would change the meaning.
func ReadStrictly(r *http.Request, limit int64, v any) error {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, limit))
	decoder.DisallowUnknownFields()
	return decoder.Decode(v)
}

// Status returns 413 if err says that a body was too large, or else the fallback.
func Status(err error, fallback int) int {
	if errors.As(err, new(*http.MaxBytesError)) {
		return http.StatusRequestEntityTooLarge
	}
	return fallback
}

// Write replies with v.
func Write(w http.ResponseWriter, status int, v any) {
	body, err := json.Marshal(v)
	if err != nil {
		Fail(w, http.StatusInternalServerError, err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // the client has gone
}

// Fail replies with {"error": message}.
func Fail(w http.ResponseWriter, status int, message string) {
	Write(w, status, map[string]string{"error": message})
}
