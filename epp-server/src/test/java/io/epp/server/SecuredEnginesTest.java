package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpsServer;
import io.epp.datastore.Clock;
import io.epp.server.cli.ServerOptions;
import io.epp.server.process.PickerServer;
import io.epp.server.process.SidecarServer;
import io.epp.server.support.Closer;
import io.epp.server.tls.MetricsTls;
import io.epp.server.tls.TlsPolicy;
import io.epp.testing.CapturedLog;
import io.epp.testing.RealParts;
import java.math.BigInteger;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.time.Instant;
import java.util.Base64;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.bouncycastle.asn1.x500.X500Name;
import org.bouncycastle.cert.jcajce.JcaX509v3CertificateBuilder;
import org.bouncycastle.operator.jcajce.JcaContentSignerBuilder;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Engines that speak only TLS, and ask for a client certificate and a key. */
class SecuredEnginesTest {
    private static final String KEY = "a-key-of-the-test";

    @TempDir
    Path folder;

    private final Closer closer = new Closer();
    private final CapturedLog log = closer.own(new CapturedLog());

    @AfterEach
    void stop() {
        closer.close();
    }

    /** A folder with a self-signed certificate, which is its own CA and names no address. */
    private Path certificate(String name) throws Exception {
        KeyPair keys = KeyPairGenerator.getInstance("EC").generateKeyPair();
        var subject = new X500Name("CN=" + name);
        var certificate = new JcaX509v3CertificateBuilder(
                        subject,
                        BigInteger.ONE,
                        Date.from(Instant.EPOCH),
                        Date.from(Instant.now().plusSeconds(3600)),
                        subject,
                        keys.getPublic())
                .build(new JcaContentSignerBuilder("SHA256withECDSA").build(keys.getPrivate()));
        Path own = Files.createDirectory(folder.resolve(name));
        Files.writeString(own.resolve("tls.crt"), pem("CERTIFICATE", certificate.getEncoded()));
        Files.writeString(
                own.resolve("tls.key"), pem("PRIVATE KEY", keys.getPrivate().getEncoded()));
        return own;
    }

    private static String pem(String kind, byte[] bytes) {
        return "-----BEGIN %s-----\n%s\n-----END %1$s-----\n"
                .formatted(kind, Base64.getMimeEncoder().encodeToString(bytes));
    }

    private MockEngine engine(Path own, Path client) throws Exception {
        HttpsServer server = HttpsServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
        server.setHttpsConfigurator(closer.own(
                MetricsTls.fromFolder(own, client.resolve("tls.crt"), TlsPolicy.of("VersionTLS12", List.of()))));
        var engine = closer.own(new MockEngine("127.0.0.1", server));
        engine.models = exchange -> MockEngine.send(
                exchange,
                ("Bearer " + KEY).equals(exchange.getRequestHeaders().getFirst("authorization")) ? 200 : 401,
                "{\"data\":[{\"id\":\"m\"}]}");
        return engine;
    }

    private PickerServer picker(MockEngine engine, String... flags) throws Exception {
        String[] all = Stream.of(
                        TestPicker.LOOPBACK.stream(),
                        Stream.of("--endpoints=" + engine.address, "--http-port=0"),
                        Stream.of(flags))
                .flatMap(some -> some)
                .toArray(String[]::new);
        return closer.own(new PickerServer(
                ServerOptions.of(Map.of("VLLM_API_KEY", KEY), all).settings(), Clock.SYSTEM, new SplittableRandom(1)));
    }

    private static String endpoints(PickerServer picker) throws Exception {
        return new HttpCaller(picker.metricsPort()).get("/debug/endpoints").body();
    }

    @Test
    void oneSettingServesScrapesModelListsTokenizersAndTheFront() throws Exception {
        Path own = certificate("engine");
        Path client = certificate("client");
        MockEngine engine = engine(own, client);
        PickerServer picker = picker(
                engine,
                "--engine-tls=ca",
                "--engine-ca-file=" + own.resolve("tls.crt"),
                "--engine-client-cert-dir=" + client,
                "--preflight=warn",
                "--kv-events-port=" + RealParts.freePort(),
                "--lend-engine-key");

        eventually(() -> assertThat(endpoints(picker)).contains("\"fresh\"", "\"name\":\"m\""));
        eventually(() -> assertThat(engine.seen)
                .as("the check of the tokenizer")
                .anyMatch(seen -> seen.text().contains("prompt")));
        assertThat(new HttpCaller(picker.httpPort())
                        .chat(GatewayStream.chat("Hello"))
                        .statusCode())
                .isEqualTo(200);
        assertThat(engine.seen)
                .filteredOn(seen -> seen.text().contains("Hello"))
                .isNotEmpty()
                .allMatch(seen -> seen.headers().getFirst("authorization").equals("Bearer " + KEY));
        assertThat(log.warnings() + endpoints(picker) + TestPicker.metricsPage(picker.metricsPort()))
                .doesNotContain(KEY);
    }

    @Test
    void theConfigsOwnFieldsDoTheSameAndTheFrontLendsNoKeyUnasked() throws Exception {
        Path client = certificate("client");
        MockEngine engine = engine(certificate("engine"), client);
        PickerServer picker = picker(
                engine,
                TestPicker.config(
                        "{type: metrics-data-source, parameters: {scheme: https, clientCertPath: %s/tls.crt, clientKeyPath: %1$s/tls.key}}"
                                .formatted(client)));

        eventually(() -> assertThat(endpoints(picker)).contains("\"fresh\"", "\"name\":\"m\""));
        assertThat(new HttpCaller(picker.httpPort())
                        .chat(GatewayStream.chat("Hello"))
                        .statusCode())
                .isEqualTo(200);
        assertThat(engine.last().headers()).doesNotContainKey("Authorization");
    }

    @ParameterizedTest
    @CsvSource({"full, engine", "ca, client"})
    void aCertificateWithTheWrongNameOrSignerGetsNothing(String check, String trusted) throws Exception {
        Path client = certificate("client");
        MockEngine engine = engine(certificate("engine"), client);
        PickerServer picker = picker(
                engine,
                "--engine-tls=" + check,
                "--engine-ca-file=" + folder.resolve(trusted + "/tls.crt"),
                "--engine-client-cert-dir=" + client);

        assertThat(new HttpCaller(picker.httpPort())
                        .chat(GatewayStream.chat("Hello"))
                        .statusCode())
                .isEqualTo(503);
        assertThat(log.warnings()).anyMatch(line -> line.contains("TLS failed"));
        assertThat(engine.seen).isEmpty();
    }

    @Test
    void theSidecarSecuresJustTheStagesThatItIsTold() throws Exception {
        Path client = certificate("client");
        MockEngine prefill = engine(certificate("engine"), client);
        MockEngine decode = closer.own(new MockEngine("127.0.0.1"));
        SidecarServer sidecar = closer.own(SplitRig.sidecar(
                folder,
                List.of(prefill.address),
                "--model-server-port=" + decode.address.port(),
                "--enable-tls=prefiller",
                "--tls-insecure-skip-verify=prefiller",
                "--engine-client-cert-dir=" + client));

        assertThat(new HttpCaller(sidecar.ports().get(0))
                        .chat(GatewayStream.chat("Hello"), "x-llm-d-prefiller-host-port", prefill.address.toString())
                        .statusCode())
                .isEqualTo(200);
        assertThat(List.of(prefill, decode)).allMatch(engine -> engine.seen.size() == 1);
    }

    @Test
    void aMissingFileStopsTheStartByName() throws Exception {
        MockEngine engine = closer.own(new MockEngine("127.0.0.1"));
        assertThatThrownBy(() -> picker(engine, "--engine-tls=full", "--engine-ca-file=" + folder.resolve("gone.crt")))
                .hasMessageContaining("gone.crt does not exist");
    }
}
