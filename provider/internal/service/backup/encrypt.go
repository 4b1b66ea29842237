package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"filippo.io/age"

	"github.com/hop-cluster/hop/provider/internal/base/userfile"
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

// seal replaces a file by its encryption, where the store has recipients.
func (s *Store) seal(path string) error {
	if !s.Encrypted() {
		return nil
	}
	if err := s.encrypt(path, path+sealedSuffix); err != nil {
		return err
	}
	return os.Remove(path)
}

func (s *Store) encrypt(from, into string) error {
	return stream(into, func(to io.Writer) error {
		sealed, err := age.Encrypt(to, s.recipients...)
		if err != nil {
			return err
		}
		if err := copyFile(sealed, from); err != nil {
			return err
		}
		return sealed.Close()
	})
}

var errOtherKey = errors.New("the backup is encrypted to another key than this identity's")

// unseal is the reverse of seal.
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
