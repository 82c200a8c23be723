//go:build !linux

package rpc

import (
	"io"
	"net"
)

func quietly(socket net.Conn) io.ReadWriter { return socket }
