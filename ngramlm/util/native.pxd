# The C types and processor intrinsics that kernels share. Annotations use these names, because
# mypy cannot read Cython's own spellings. Plurals and pointers read; buffers and cursors write.

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef uint8_t Byte
ctypedef uint16_t Short
ctypedef uint32_t Id
ctypedef uint64_t Bits
ctypedef int64_t Index
ctypedef double Real
ctypedef bint Flag
ctypedef void Void

# A view that a kernel only reads is const, so that it may be a read-only mapping.
ctypedef const uint8_t[::1] Bytes
ctypedef const uint32_t[::1] Ids
ctypedef const uint64_t[::1] BitFields
ctypedef const int64_t[::1] Indexes
ctypedef const int64_t[:, ::1] IndexRows
ctypedef const float[::1] Floats
ctypedef const double[::1] Doubles

ctypedef uint8_t[::1] ByteBuffer
ctypedef uint32_t[::1] IdBuffer
ctypedef uint32_t[:, ::1] IdRowBuffer
ctypedef uint64_t[::1] BitFieldBuffer
ctypedef int64_t[::1] IndexBuffer
ctypedef int64_t[:, ::1] IndexRowBuffer
ctypedef float[::1] FloatBuffer
ctypedef float[:, ::1] FloatRowBuffer
ctypedef double[::1] DoubleBuffer
ctypedef double[:, ::1] DoubleRowBuffer

ctypedef const uint8_t* BytePointer
ctypedef const uint32_t* IdPointer
ctypedef const uint64_t* BitsPointer
ctypedef const int64_t* IndexPointer
ctypedef const float* FloatPointer
ctypedef const double* DoublePointer
ctypedef const void* AnyPointer

ctypedef bint* FlagCursor
ctypedef Py_ssize_t* SizeCursor
ctypedef uint8_t* ByteCursor
ctypedef uint32_t* IdCursor
ctypedef int64_t* IndexCursor
ctypedef float* FloatCursor
ctypedef double* DoubleCursor

# Counts and node numbers are 32 bits wide until they must be wider.
ctypedef fused Naturals:
    const uint32_t[::1]
    const int64_t[::1]

ctypedef fused Sizes:  # The same, for a second argument whose width is its own.
    const uint32_t[::1]
    const int64_t[::1]

ctypedef fused NaturalBuffer:
    uint32_t[::1]
    int64_t[::1]

ctypedef fused Items:  # Values of any type, moved as bits.
    const uint32_t[::1]
    const uint64_t[::1]

ctypedef fused ItemBuffer:
    uint32_t[::1]
    uint64_t[::1]

cdef extern from *:
    """
    #ifdef _MSC_VER
    #include <intrin.h>
    #ifdef _M_ARM64
    #define prefetch(address) __prefetch(address)
    #define trailing_zeros(bits) _CountTrailingZeros64(bits)
    #else
    #define prefetch(address) _mm_prefetch((const char*)(address), _MM_HINT_T0)
    #define trailing_zeros(bits) _tzcnt_u64(bits)
    #endif
    #else
    /* Without the empty statement, GCC drops calls to a function that only prefetches. */
    #define prefetch(address) ({ __builtin_prefetch(address); __asm__ __volatile__(""); })
    #define trailing_zeros(bits) __builtin_ctzll(bits)
    #endif
    """
    void prefetch(const void* address) noexcept nogil
    int trailing_zeros(uint64_t bits) noexcept nogil

cdef extern from *:
    """
    #define SCAN_SIZE 16
    #if defined(__SSE2__) || defined(_M_X64)
    #include <emmintrin.h>
    static inline int place_among(const uint32_t* ids, uint32_t id) {
        __m128i equal[4];
        for (int part = 0; part < 4; part++)
            equal[part] = _mm_cmpeq_epi32(_mm_loadu_si128((const __m128i*)ids + part), _mm_set1_epi32(id));
        __m128i bytes = _mm_packs_epi16(_mm_packs_epi32(equal[0], equal[1]), _mm_packs_epi32(equal[2], equal[3]));
        return trailing_zeros(_mm_movemask_epi8(bytes) | 1 << SCAN_SIZE);
    }
    #elif defined(__aarch64__)
    #include <arm_neon.h>
    static inline int place_among(const uint32_t* ids, uint32_t id) {
        static const uint32_t places[SCAN_SIZE] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        uint32x4_t firsts = vdupq_n_u32(SCAN_SIZE);
        for (int at = SCAN_SIZE - 4; at >= 0; at -= 4)
            firsts = vbslq_u32(vceqq_u32(vld1q_u32(ids + at), vdupq_n_u32(id)), vld1q_u32(places + at), firsts);
        return vminvq_u32(firsts);
    }
    #else
    static inline int place_among(const uint32_t* ids, uint32_t id) {
        int place = 0;
        while (place < SCAN_SIZE && ids[place] != id)
            place++;
        return place;
    }
    #endif
    """
    enum: SCAN_SIZE
    # Where `id` first is among SCAN_SIZE ids, or else SCAN_SIZE.
    int place_among(const uint32_t* ids, uint32_t id) noexcept nogil

cdef extern from *:
    """
    static inline int64_t if_at_most(uint64_t value, uint64_t limit, int64_t then, int64_t otherwise) {
    #if defined(__GNUC__) && defined(__x86_64__)
        __asm__("cmp %2, %1; cmovbe %3, %0" : "+r"(otherwise) : "r"(value), "r"(limit), "r"(then) : "cc");
        return otherwise;
    #else
        return otherwise + (then - otherwise) * (value <= limit);
    #endif
    }
    """
    # `then if value <= limit else otherwise`. Compilers may make that a branch, which a search mispredicts.
    int64_t if_at_most(uint64_t value, uint64_t limit, int64_t then, int64_t otherwise) noexcept nogil

# The word ids that every vocabulary starts with.
cdef enum:
    UNK = 0
    BOS = 1
    EOS = 2

cdef extern from "<stdint.h>":
    const uint32_t MISSING "UINT32_MAX"  # The id of a word that a vocabulary lacks.
