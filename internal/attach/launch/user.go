package launch

import (
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// User is who a command runs as.
type User struct {
	Name, Home string
	UID, GID   int
	Groups     []int
	// Typed is the name or id that was asked for. It is empty for the user who called sudo.
	Typed string
}

// ChooseUser returns the user of that name or id; without one, the user who called sudo; and otherwise nil.
func ChooseUser(name string) (*User, error) {
	typed, gid := name, ""
	if name == "" {
		name, gid = os.Getenv("SUDO_UID"), os.Getenv("SUDO_GID")
		if name == "" || name == "0" || os.Geteuid() != 0 {
			return nil, nil //nolint:nilnil // nil is "stay as we are"
		}
	}
	account, err := user.Lookup(name)
	if err != nil {
		account, err = user.LookupId(name)
	}
	if err != nil {
		// Users from a directory service are not in /etc/passwd, but their ids work.
		if _, err := strconv.ParseUint(name, 10, 31); err != nil {
			return nil, fmt.Errorf("there is no user %q in /etc/passwd; give a numeric id instead", name)
		}
		account = &user.User{Uid: name, Gid: name, Username: name}
	}
	if gid == "" {
		gid = account.Gid
	}
	chosen := &User{Name: account.Username, Home: account.HomeDir, Typed: typed}
	if chosen.UID, err = strconv.Atoi(account.Uid); err != nil {
		return nil, fmt.Errorf("the user id %q is not a number", account.Uid)
	}
	if chosen.GID, err = strconv.Atoi(gid); err != nil {
		return nil, fmt.Errorf("the group id %q is not a number", gid)
	}
	groups, _ := account.GroupIds() // with no /etc/group there are none
	for _, group := range groups {
		if id, err := strconv.Atoi(group); err == nil {
			chosen.Groups = append(chosen.Groups, id)
		}
	}
	return chosen, nil
}

func (u *User) assume() error {
	if err := syscall.Setgroups(u.Groups); err != nil {
		return err
	}
	if err := syscall.Setgid(u.GID); err != nil {
		return err
	}
	if err := syscall.Setuid(u.UID); err != nil {
		return err
	}
	if u.Home == "" {
		return nil
	}
	for name, value := range map[string]string{"HOME": u.Home, "USER": u.Name, "LOGNAME": u.Name} {
		if err := os.Setenv(name, value); err != nil {
			return err
		}
	}
	return nil
}
