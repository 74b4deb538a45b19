package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.Manual.Page;
import io.epp.testing.RealParts;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;

class ManualLinksTest {
    private static List<String> brokenLinksOf(Page page) {
        return page.relativeLinks().stream()
                .filter(link -> !resolves(page, link))
                .map(link -> page + " -> " + link)
                .toList();
    }

    private static boolean resolves(Page from, String link) {
        String[] parts = link.split("#", 2);
        if (parts[0].isEmpty()) {
            return from.anchors().contains(parts[1]);
        }
        String target =
                Path.of(from.path()).resolveSibling(parts[0]).normalize().toString();
        return !target.startsWith("..")
                && Files.exists(RealParts.repository().resolve(target))
                && (parts.length == 1 || Manual.page(target).anchors().contains(parts[1]));
    }

    @Test
    void everyRelativeLinkAndAnchorResolves() throws Exception {
        assertThat(Manual.pages().stream().flatMap(page -> brokenLinksOf(page).stream()))
                .isEmpty();
    }

    @Test
    void aMissingPageOrHeadingIsABrokenLink() {
        var page = new Page("docs/new.md", """
                # It's `new`
                ## Twice
                ## Twice
                [a](#its-new) [b](#twice-1) [c](../README.md#manual) [d](https://example.com/x.md) `[e](code.md)`
                [f](gone.md) [g](../README.md#gone) [h](#comment)
                ```sh
                # comment
                ```
                """);

        assertThat(brokenLinksOf(page))
                .containsExactly(
                        "docs/new.md -> gone.md", "docs/new.md -> ../README.md#gone", "docs/new.md -> #comment");
    }

    @Test
    void theReadmesTableListsEveryPageOfTheManual() throws Exception {
        String readme = Manual.page("README.md").text();
        var index = new Page("README.md", readme.substring(readme.indexOf("\n## Manual\n")));

        assertThat(Manual.pages().stream().map(Page::path).filter(path -> path.startsWith("docs/")))
                .isNotEmpty()
                .isSubsetOf(index.relativeLinks());
    }
}
