package io.epp.server.tls;

import io.epp.datastore.support.FileWatch;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Follows the {@code tls.crt} and {@code tls.key} of a folder, as a Kubernetes Secret lays them out. */
final class CertificateFolder {
    private static final Logger LOG = LoggerFactory.getLogger(CertificateFolder.class);

    interface User {
        void use(Identity identity) throws IOException;
    }

    private CertificateFolder() {}

    /** Hands over the present identity before it returns, and each later good one until the watch is closed. */
    static FileWatch follow(Path folder, User user) throws IOException {
        Path certificate = folder.resolve("tls.crt");
        Path key = folder.resolve("tls.key");
        var watch = new FileWatch(List.of(certificate, key));
        user.use(Identity.read(certificate, key));
        watch.start(() -> {
            try {
                user.use(Identity.read(certificate, key));
                LOG.info("reloaded the certificate {}", certificate);
            } catch (IOException e) {
                LOG.warn("keeping the last good certificate: {}", e.getMessage());
            }
        });
        return watch;
    }
}
