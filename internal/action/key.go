package action

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
)

// KeyID is the SHA-256 of a param's name and its whole value, so no two keys have
// the same one. The zero value is no key.
type KeyID [sha256.Size]byte

// IDOf returns the ID of a value. It allocates nothing for a key of usual length.
func IDOf(param, value string) KeyID {
	var buf [256]byte
	text := binary.AppendUvarint(buf[:0], uint64(len(param)))
	return sha256.Sum256(append(append(text, param...), value...))
}

func (id KeyID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText writes 64 hexadecimal digits.
func (id KeyID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (id *KeyID) UnmarshalText(text []byte) error {
	decoded, err := hex.AppendDecode(nil, text)
	if err != nil || len(decoded) != len(id) {
		return fmt.Errorf("a key's ID is %d hexadecimal digits, as a look-up shows it", hex.EncodedLen(len(id)))
	}
	*id = KeyID(decoded)
	return nil
}

// Key is one value of a rule's param, without its secret. It is plain data.
type Key struct {
	ID    KeyID  `json:"id"`
	Param string `json:"param"`
	// Shown is the value for people: abridged, and masked if it can be a secret.
	Shown string `json:"shown"`
}

func (k Key) String() string {
	if k.Shown == "" {
		return "calls without " + k.Param
	}
	return k.Param + "=" + k.Shown
}
