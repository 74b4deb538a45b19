package io.epp.datastore.file;

import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.support.FileWatch;
import io.epp.datastore.support.Findings;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.datastore.support.Truncation;
import io.epp.datastore.support.YamlReader;
import java.nio.file.Path;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps the pool equal to a file. Any fault stops the first load; later ones cost only the entries they touch. */
public final class FileDiscovery implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(FileDiscovery.class);

    private final Path file;
    private final Datastore datastore;
    private final FileWatch watch;
    private String appliedText = "";

    private FileDiscovery(Path file, Datastore datastore) {
        this.file = file;
        this.datastore = datastore;
        watch = new FileWatch(List.of(file));
    }

    public static FileDiscovery start(Path file, boolean watched, Datastore datastore) throws InvalidDocumentException {
        var discovery = new FileDiscovery(file, datastore);
        var findings = new Findings(file.toString());
        discovery.appliedText = YamlReader.textOf(file);
        List<EndpointSpec> specs = EndpointsFile.parse(discovery.appliedText, findings);
        findings.throwIfErrors();
        discovery.apply(specs, findings, "listed in " + file);
        if (watched) {
            discovery.watch.start(discovery::reload);
        }
        return discovery;
    }

    void reload() {
        var findings = new Findings(file.toString());
        try {
            String text = YamlReader.textOf(file);
            Truncation.refuseIfCutInLine(file, appliedText, text);
            List<EndpointSpec> specs = EndpointsFile.parse(text, findings);
            appliedText = text;
            findings.errors().forEach(error -> LOG.warn("skipping an endpoint: {}", error));
            apply(specs, findings, file + " changed");
        } catch (InvalidDocumentException e) {
            LOG.warn("keeping the last good endpoints: {}", e.getMessage());
        }
    }

    private void apply(List<EndpointSpec> specs, Findings findings, String reason) {
        findings.warnings().forEach(LOG::warn);
        if (specs.isEmpty()) {
            LOG.warn("{} lists no endpoints, so no request can be served", file);
        }
        datastore.replace(specs, reason);
    }

    @Override
    public void close() {
        watch.close();
    }
}
