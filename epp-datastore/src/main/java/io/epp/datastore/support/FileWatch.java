package io.epp.datastore.support;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Notices that files have changed. It polls, because that also sees a ConfigMap's symlink swap and works on network
 * file systems, and it waits for one quiet poll so that a file is not read half written.
 */
public final class FileWatch implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(FileWatch.class);
    private static final long POLL_MILLIS = 200;

    /** Every watch of the process shares this thread. */
    private static final ScheduledExecutorService TIMER = Executors.newSingleThreadScheduledExecutor(task -> {
        var thread = new Thread(task, "file-watch");
        thread.setDaemon(true);
        return thread;
    });

    private final List<Path> files;
    private final List<Future<?>> tasks = new CopyOnWriteArrayList<>();
    private List<String> handled;
    private List<String> lastSeen;

    /** Create the watch before first reading the files, so that no change between the two steps is missed. */
    public FileWatch(List<Path> files) {
        this.files = files;
        handled = stamps();
        lastSeen = handled;
    }

    /** Calls back on the watches' thread. */
    public void start(Runnable onChange) {
        repeat(() -> poll(onChange));
    }

    /** Runs a task at each poll, on the watches' thread. */
    public void repeat(Runnable task) {
        tasks.add(TIMER.scheduleWithFixedDelay(task, POLL_MILLIS, POLL_MILLIS, TimeUnit.MILLISECONDS));
    }

    public void poll(Runnable onChange) {
        List<String> seen = stamps();
        if (seen.equals(lastSeen) && !seen.equals(handled)) {
            handled = seen;
            try {
                onChange.run();
            } catch (RuntimeException e) {
                LOG.error("could not apply the change to {}", files, e);
            }
        }
        lastSeen = seen;
    }

    private List<String> stamps() {
        return files.stream().map(FileWatch::stamp).toList();
    }

    private static String stamp(Path file) {
        try {
            var attributes = Files.readAttributes(file, BasicFileAttributes.class);
            return attributes.fileKey() + " " + attributes.lastModifiedTime() + " " + attributes.size();
        } catch (IOException e) {
            return "unreadable";
        }
    }

    @Override
    public void close() {
        tasks.forEach(task -> task.cancel(false));
    }
}
