package io.epp.server.body.request;

import java.util.Arrays;

/** A list of ints that grows a page at a time. An array that doubles would need three times its size while it is copied. */
final class PagedInts {
    private static final int PAGE_BITS = 9;
    private static final int PAGE_SIZE = 1 << PAGE_BITS;

    private int[][] pages = new int[4][];
    private int size;

    int size() {
        return size;
    }

    void add(int value) {
        int page = size >> PAGE_BITS;
        if (size % PAGE_SIZE == 0) {
            if (page == pages.length) {
                pages = Arrays.copyOf(pages, page * 2);
            }
            pages[page] = new int[PAGE_SIZE];
        }
        set(size++, value);
    }

    int get(int index) {
        return pages[index >> PAGE_BITS][index & (PAGE_SIZE - 1)];
    }

    void set(int index, int value) {
        pages[index >> PAGE_BITS][index & (PAGE_SIZE - 1)] = value;
    }
}
