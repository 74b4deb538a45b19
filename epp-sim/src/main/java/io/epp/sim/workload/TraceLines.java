package io.epp.sim.workload;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.function.Supplier;
import java.util.zip.GZIPInputStream;

/** The lines of a plain or gzipped text file that are not blank, with errors that name the file and the line. */
final class TraceLines {
    private static final String BYTE_ORDER_MARK = "\uFEFF";

    interface Reading {
        void run(TraceLines lines) throws IOException, TraceException;
    }

    private final Path file;
    private final BufferedReader reader;
    private String text = "";
    private int number;

    private TraceLines(Path file, BufferedReader reader) {
        this.file = file;
        this.reader = reader;
    }

    static void read(Path file, Reading reading) throws TraceException {
        try (var bytes = new BufferedInputStream(Files.newInputStream(file));
                var reader = new BufferedReader(new InputStreamReader(unzipped(bytes), UTF_8))) {
            reading.run(new TraceLines(file, reader));
        } catch (NoSuchFileException e) {
            throw new TraceException(file, "no such file");
        } catch (AccessDeniedException e) {
            throw new TraceException(file, "permission denied");
        } catch (EOFException e) {
            throw new TraceException(file, "the gzip data is cut short");
        } catch (IOException e) {
            throw new TraceException(file, "cannot be read: " + e.getMessage());
        }
    }

    private static InputStream unzipped(BufferedInputStream bytes) throws IOException {
        bytes.mark(2);
        int magic = bytes.read() | (bytes.read() << Byte.SIZE);
        bytes.reset();
        return magic == GZIPInputStream.GZIP_MAGIC ? new GZIPInputStream(bytes) : bytes;
    }

    /** Moves to the next line. Says whether there is one. */
    boolean advance() throws IOException {
        for (String line = reader.readLine(); line != null; line = reader.readLine()) {
            number++;
            text = line.startsWith(BYTE_ORDER_MARK) ? line.substring(1) : line;
            if (!text.isBlank()) {
                return true;
            }
        }
        return false;
    }

    String text() {
        return text;
    }

    /** Runs a parser of the present line, whose {@link IllegalArgumentException} says what is wrong with it. */
    <T> T parse(Supplier<T> parser) throws TraceException {
        try {
            return parser.get();
        } catch (IllegalArgumentException e) {
            throw error(String.valueOf(e.getMessage()));
        }
    }

    TraceException error(String cause) {
        return new TraceException(file, number, cause);
    }
}
