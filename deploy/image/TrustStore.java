import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** Writes the certificates of a folder as a Java trust store. keytool would need a run for each of them. */
final class TrustStore {
    public static void main(String[] arguments) throws Exception {
        // Unlike PKCS12, this format gives its certificates to a reader that has no password.
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        try (var files = Files.newDirectoryStream(Path.of(arguments[0]))) {
            for (Path file : files) {
                try (var in = Files.newInputStream(file)) {
                    store.setCertificateEntry(
                            file.getFileName().toString(),
                            CertificateFactory.getInstance("X.509").generateCertificate(in));
                }
            }
        }
        try (var out = Files.newOutputStream(Path.of(arguments[1]))) {
            store.store(out, "changeit".toCharArray());
        }
    }
}
