package io.epp.server.state;

import io.lettuce.core.protocol.DecodeBufferPolicy;
import io.netty.buffer.ByteBuf;
import java.util.concurrent.atomic.AtomicLong;

/** Keeps Lettuce's buffer small. It would otherwise gather a string of any size, and a store allows 512 MiB. */
final class EntryLimit implements DecodeBufferPolicy {
    /** Four times the longest placement, and the load of 40,000 endpoints. */
    static final int MAX_BYTES = 512 << 10;

    private final AtomicLong exceeded = new AtomicLong();

    long timesExceeded() {
        return exceeded.get();
    }

    /** Lettuce closes the connection when this throws. */
    @Override
    public void afterPartialDecode(ByteBuf buffer) {
        if (buffer.readableBytes() > MAX_BYTES) {
            buffer.clear();
            exceeded.incrementAndGet();
            throw new IllegalStateException("an entry is over " + MAX_BYTES + " bytes, and is skipped");
        }
        buffer.discardReadBytes();
    }

    @Override
    public void afterCommandDecoded(ByteBuf buffer) {
        buffer.discardSomeReadBytes();
    }

    @Override
    public void afterDecoding(ByteBuf buffer) {
        buffer.discardReadBytes();
    }
}
