package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

const sealedSuffix = ".age"

func parseRecipients(keys []string) ([]age.Recipient, error) {
	var recipients []age.Recipient
	for i, key := range keys {
		parsed, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(key)))
		if err != nil {
			// The entry is not quoted: a private key is the likeliest mistake.
			return nil, fmt.Errorf("hop:backupRecipients[%d] is not an age public key; `age-keygen -y` prints one, and it starts with age1", i)
		}
		recipients = append(recipients, parsed...)
	}
	return recipients, nil
}

// save writes a file of a backup, and returns the checksum of its content. Where the store has recipients, the content
// is encrypted on its way, so a killed run leaves nothing in clear.
func (s *Store) save(path string, fill func(io.Writer) error) (string, error) {
	sum := sha256.New()
	summed := func(to io.Writer) error { return fill(io.MultiWriter(to, sum)) }
	var err error
	if s.Encrypted() {
		err = s.encrypt(path+sealedSuffix, summed)
	} else {
		err = stream(path, summed)
	}
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (s *Store) encrypt(path string, fill func(io.Writer) error) error {
	return stream(path, func(to io.Writer) error {
		sealed, err := age.Encrypt(to, s.recipients...)
		if err != nil {
			return err
		}
		if err := fill(sealed); err != nil {
			return err
		}
		return sealed.Close()
	})
}

var errOtherKey = errors.New("the backup is encrypted to another key than this identity's")

// unseal replaces an encrypted file by its content.
func unseal(path string, identities []age.Identity) error {
	sealed, err := os.ReadFile(path + sealedSuffix)
	if err != nil {
		return err
	}
	content, err := age.Decrypt(bytes.NewReader(sealed), identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return errOtherKey
	} else if err == nil {
		err = stream(path, func(to io.Writer) error {
			_, err := io.Copy(to, content)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", filepath.Base(path), err)
	}
	return os.Remove(path + sealedSuffix)
}

// ReadIdentities reads the keys that open encrypted backups.
func ReadIdentities(file string) ([]age.Identity, error) {
	text, err := userfile.Read(file)
	if err != nil {
		return nil, err
	}
	identities, err := age.ParseIdentities(bytes.NewReader(text))
	if err != nil {
		// The library's error may quote a key.
		return nil, errors.New("it is not a file as `age-keygen` writes it, with a line that starts with AGE-SECRET-KEY-")
	}
	return identities, nil
}
