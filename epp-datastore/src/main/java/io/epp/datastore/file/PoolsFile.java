package io.epp.datastore.file;

import io.epp.datastore.EndpointSpec;
import io.epp.datastore.fleet.NamedPool;
import io.epp.datastore.support.FileWatch;
import io.epp.datastore.support.Findings;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.datastore.support.Truncation;
import io.epp.datastore.support.YamlNode;
import io.epp.datastore.support.YamlReader;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps many pools equal to a file of {@code pools[]{name, port, endpoints}}. Any fault stops the first load; later ones cost only what they touch. */
public final class PoolsFile implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(PoolsFile.class);
    private static final Set<String> FIELDS = Set.of("name", "port", "endpoints");

    /** As in Kubernetes. A name becomes a label, a file's name and a key in the store. */
    private static final Pattern NAME = Pattern.compile("[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?");

    /** @param endpoints null if the entry is damaged, so that its pool stays as it is */
    private record Entry(int port, @Nullable List<EndpointSpec> endpoints) {}

    private final Path file;
    private final FileWatch watch;
    private String appliedText = "";
    private volatile List<NamedPool> pools = List.of();

    private PoolsFile(Path file) {
        this.file = file;
        watch = new FileWatch(List.of(file));
    }

    /** Whether an endpoints file is of this form. */
    public static boolean namesPools(Path file) throws InvalidDocumentException {
        Map<String, YamlNode> fields = YamlReader.read(YamlReader.textOf(file), new Findings(file.toString()))
                .asMap();
        return fields != null && fields.containsKey("pools") && !fields.containsKey("endpoints");
    }

    public static PoolsFile start(Path file) throws InvalidDocumentException {
        var started = new PoolsFile(file);
        var findings = new Findings(file.toString());
        started.appliedText = YamlReader.textOf(file);
        Map<String, Entry> entries = parse(started.appliedText, findings);
        findings.throwIfErrors();
        started.apply(entries, findings, "listed in " + file);
        started.watch.start(started::reload);
        return started;
    }

    /** Those that have been listed for longest come first. */
    public List<NamedPool> pools() {
        return pools;
    }

    void reload() {
        var findings = new Findings(file.toString());
        try {
            String text = YamlReader.textOf(file);
            Truncation.refuseIfCutInLine(file, appliedText, text);
            Map<String, Entry> entries = parse(text, findings);
            appliedText = text;
            findings.errors().forEach(error -> LOG.warn("skipping an entry: {}", error));
            apply(entries, findings, file + " changed");
        } catch (InvalidDocumentException e) {
            LOG.warn("keeping the last good pools: {}", e.getMessage());
        }
    }

    private void apply(Map<String, Entry> entries, Findings findings, String reason) {
        findings.warnings().forEach(LOG::warn);
        Map<String, NamedPool> present = new LinkedHashMap<>();
        for (NamedPool pool : pools) {
            if (entries.containsKey(pool.name())) {
                present.put(pool.name(), pool);
            } else {
                pool.datastore().replace(List.of(), reason);
            }
        }
        entries.forEach((name, entry) -> {
            if (entry.endpoints() != null) {
                NamedPool pool = present.computeIfAbsent(name, NamedPool::new);
                pool.setPort(entry.port());
                pool.datastore().replace(entry.endpoints(), reason);
            }
        });
        pools = List.copyOf(present.values());
    }

    private static Map<String, Entry> parse(String text, Findings findings) throws InvalidDocumentException {
        YamlNode document = YamlReader.read(text, findings);
        List<YamlNode> listed = document.field("pools").asList();
        if (listed == null) {
            findings.error(document, "expected a map with a \"pools\" list; a change to a single pool needs a restart");
        }
        findings.throwIfErrors();
        Map<String, Entry> entries = new LinkedHashMap<>();
        for (YamlNode pool : Objects.requireNonNull(listed)) {
            String name =
                    Objects.requireNonNullElse(pool.field("name").asText(), "").strip();
            if (!NAME.matcher(name).matches()) {
                findings.error(
                        pool,
                        "a pool needs a name of lower-case letters, digits, - and ., got "
                                + pool.field("name").describe());
            } else if (entries.putIfAbsent(name, entryOf(pool, findings)) != null) {
                findings.error(pool, "another pool is also named " + name);
            }
        }
        return entries;
    }

    private static Entry entryOf(YamlNode pool, Findings findings) {
        int errorsBefore = findings.errorCount();
        Objects.requireNonNullElse(pool.asMap(), Map.<String, YamlNode>of()).forEach((field, value) -> {
            if (!FIELDS.contains(field)) {
                findings.error(value, Findings.unknown("field", field, FIELDS));
            }
        });
        int port = pool.field("port").isNull() ? NamedPool.NO_PORT : EndpointsFile.port(pool.field("port"), findings);
        YamlNode endpoints = pool.field("endpoints");
        if (!endpoints.isNull() && endpoints.asList() == null) {
            findings.error(endpoints, "expected a list, got " + endpoints.describe());
        }
        return new Entry(
                port, findings.errorCount() > errorsBefore ? null : EndpointsFile.entriesOf(endpoints, findings));
    }

    @Override
    public void close() {
        watch.close();
    }
}
