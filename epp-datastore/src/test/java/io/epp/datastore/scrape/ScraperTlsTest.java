package io.epp.datastore.scrape;

import static io.epp.datastore.scrape.FakeEngine.page;
import static io.epp.datastore.scrape.Pages.vllm;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import javax.net.ServerSocketFactory;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

class ScraperTlsTest {
    private static final String PASSWORD = "test-only";
    private static final ScrapeSettings UNVERIFIED = ScrapeRig.settings(true, false, "/metrics", 0);
    private static final ScrapeSettings VERIFIED = ScrapeRig.settings(true, true, "/metrics", 0);

    private static Path keyStore;
    private static ServerSocketFactory selfSigned;

    @RegisterExtension
    final ScrapeRig rig = new ScrapeRig();

    @BeforeAll
    static void makeCertificate(@TempDir Path folder) throws Exception {
        keyStore = folder.resolve("engine.p12");
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "keytool").toString());
        command.addAll(List.of("-genkeypair", "-keyalg", "EC", "-dname", "CN=engine", "-ext", "san=ip:127.0.0.1"));
        command.addAll(List.of("-storepass", PASSWORD, "-keystore", keyStore.toString()));
        assertThat(new ProcessBuilder(command).start().waitFor()).isZero();

        KeyManagerFactory keys = KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
        keys.init(KeyStore.getInstance(keyStore.toFile(), PASSWORD.toCharArray()), PASSWORD.toCharArray());
        SSLContext tls = SSLContext.getInstance("TLS");
        tls.init(keys.getKeyManagers(), null, null);
        selfSigned = tls.getServerSocketFactory();
    }

    @Test
    void selfSignedEngineIsReadWithoutVerification() throws Exception {
        FakeEngine engine = rig.engine(selfSigned, "127.0.0.1", page(vllm(3)));
        Endpoint endpoint = rig.join("a", engine);
        rig.start(UNVERIFIED);

        rig.awaitWaiting(endpoint, 3);
        rig.awaitMoreScrapes(2);
        assertThat(rig.failureCauses()).isEmpty();
    }

    @Test
    void verificationRefusesAnUntrustedCertificate() throws Exception {
        FakeEngine engine = rig.engine(selfSigned, "127.0.0.1", page(vllm(3)));
        rig.join("a", engine);
        rig.start(VERIFIED);

        rig.awaitFailures(ScrapeFailure.TLS, 1);

        assertThat(engine.requests()).isEmpty();
        assertThat(rig.log.warnings()).singleElement().asString().contains("https://", "TLS failed");
    }

    @Test
    void verificationAcceptsACertificateThatTheJvmTrusts() throws Exception {
        Endpoint endpoint = rig.join("a", rig.engine(selfSigned, "127.0.0.1", page(vllm(3))));
        Properties original = (Properties) System.getProperties().clone();
        System.setProperty("javax.net.ssl.trustStore", keyStore.toString());
        System.setProperty("javax.net.ssl.trustStorePassword", PASSWORD);
        try {
            rig.start(VERIFIED);
        } finally {
            System.setProperties(original);
        }

        rig.awaitWaiting(endpoint, 3);
    }
}
