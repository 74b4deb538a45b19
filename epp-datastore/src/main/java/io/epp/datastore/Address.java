package io.epp.datastore;

import io.netty.util.NetUtil;
import java.net.InetSocketAddress;

/** A literal IP address and a port. The IP is kept in canonical form, so equal addresses are equal records. */
public record Address(String ip, int port) {
    public Address {
        ip = canonicalIp(ip);
        if (port < 1 || port > 65535) {
            throw new IllegalArgumentException("port must be between 1 and 65535, got " + port);
        }
    }

    /** Reads {@code ip:port} or {@code [v6]:port}. */
    public static Address parse(String text) {
        int colon = text.lastIndexOf(':');
        String port = text.substring(colon + 1);
        boolean unbracketedV6 = text.indexOf(':') != colon && !text.startsWith("[");
        if (colon < 0 || unbracketedV6 || !port.matches("\\d{1,5}")) {
            throw new IllegalArgumentException("\"" + text + "\" is not ip:port or [ipv6]:port");
        }
        return new Address(text.substring(0, colon), Integer.parseInt(port));
    }

    /** The one spelling of a literal IPv4 or IPv6 address, which may come in brackets. Never asks DNS. */
    public static String canonicalIp(String text) {
        byte[] bytes = NetUtil.createByteArrayFromIpAddressString(text);
        if (bytes == null) {
            throw new IllegalArgumentException("\"" + text + "\" is not a literal IP address");
        }
        return NetUtil.bytesToIpAddress(bytes);
    }

    public InetSocketAddress toSocketAddress() {
        return new InetSocketAddress(ip, port);
    }

    /** {@code ip:port}, or {@code [ip]:port} for IPv6. */
    @Override
    public String toString() {
        return ip.indexOf(':') < 0 ? ip + ":" + port : "[" + ip + "]:" + port;
    }
}
