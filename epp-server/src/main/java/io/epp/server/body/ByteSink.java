package io.epp.server.body;

/** Takes a stream of bytes in pieces of any size. The array is only lent: its owner reuses it after the call. */
@FunctionalInterface
public interface ByteSink {
    void write(byte[] bytes, int offset, int length);
}
