package backup

import (
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"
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
	err := stream(path+sealedSuffix, func(to io.Writer) error {
		sealed, err := age.Encrypt(to, s.recipients...)
		if err != nil {
			return err
		}
		if err := copyFile(sealed, path); err != nil {
			return err
		}
		return sealed.Close()
	})
	if err != nil {
		return err
	}
	return os.Remove(path)
}
