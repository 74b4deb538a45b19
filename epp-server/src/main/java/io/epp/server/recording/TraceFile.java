package io.epp.server.recording;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.SeekableByteChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Set;

/** A file of whole lines, up to a size. For one thread. */
final class TraceFile implements Closeable {
    private static final int SCAN_BYTES = 8192;

    private final SeekableByteChannel channel;
    private final long maxBytes;

    TraceFile(SeekableByteChannel channel, long maxBytes) {
        this.channel = channel;
        this.maxBytes = maxBytes;
    }

    /** Continues a recorded trace, so that a picker which restarts neither fails nor loses it. Any other file is left alone. */
    static TraceFile open(Path path, long maxBytes) throws IOException {
        if (Files.exists(path) && !Files.isRegularFile(path)) {
            throw new IOException("it is not a regular file");
        }
        var ownerOnly = PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------"));
        FileChannel channel = FileChannel.open(path, Set.of(CREATE, READ, WRITE), ownerOnly);
        try {
            if (channel.tryLock() == null) {
                throw new IOException("another process is recording to it");
            }
            if (!TraceFormat.START.startsWith(textAt(channel, 0, TraceFormat.START.length()))) {
                throw new IOException("it exists and is not a recorded trace");
            }
            long end = endOfLastLine(channel);
            return new TraceFile(channel.truncate(end).position(end), maxBytes);
        } catch (IOException e) {
            channel.close();
            throw e;
        }
    }

    /** Says whether there was room. A line that the disk takes only in part is removed again. */
    boolean append(byte[] line) throws IOException {
        long end = channel.position();
        if (end + line.length > maxBytes) {
            return false;
        }
        try {
            var bytes = ByteBuffer.wrap(line);
            while (bytes.hasRemaining()) {
                channel.write(bytes);
            }
            return true;
        } catch (IOException e) {
            channel.truncate(end);
            throw e;
        }
    }

    @Override
    public void close() throws IOException {
        channel.close();
    }

    /** A picker that was killed may have left part of a line. */
    private static long endOfLastLine(FileChannel channel) throws IOException {
        for (long end = channel.size(); end > 0; end -= SCAN_BYTES) {
            long start = Math.max(0, end - SCAN_BYTES);
            int lineBreak = textAt(channel, start, (int) (end - start)).lastIndexOf('\n');
            if (lineBreak >= 0) {
                return start + lineBreak + 1;
            }
        }
        return 0;
    }

    /** One character for each byte. */
    private static String textAt(FileChannel channel, long position, int length) throws IOException {
        byte[] bytes = new byte[length];
        int read = channel.read(ByteBuffer.wrap(bytes), position);
        return new String(bytes, 0, Math.max(0, read), ISO_8859_1);
    }
}
