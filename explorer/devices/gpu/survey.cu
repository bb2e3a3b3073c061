
/* Looks over a compressed level, and reads nothing through an index that it has not checked.
   found gets: whether anything is out of range, the longest row, how many entries are out of order, and the last pos.
   A coordinate may fail to rise only at the start of a row, so the falls at starts are taken from all the falls. */
EXTERN __global__ void __launch_bounds__(256)
survey(int64_t rows, int64_t size, int64_t entries, bool whole, const INDEX *__restrict__ pos,
    const INDEX *__restrict__ crd, uint64_t *found) {
  int64_t thread = (int64_t)blockIdx.x * blockDim.x + threadIdx.x, threads = (int64_t)gridDim.x * blockDim.x;
  unsigned long long longest = 0, falls = 0;
  bool corrupt = false;
  for (int64_t row = thread; row < rows; row += threads) {
    int64_t start = pos[row], stop = pos[row + 1];
    if (start < 0 || stop < start || stop > entries) corrupt = true;
    else if (stop > start) {
      if ((unsigned long long)(stop - start) > longest) longest = stop - start;
      if (whole && start > 0) falls -= crd[start] <= crd[start - 1];
    }
  }
  for (int64_t p = thread; whole && p < entries; p += threads) {
    corrupt |= crd[p] < 0 || crd[p] >= size;
    falls += p > 0 && crd[p] <= crd[p - 1];
  }
  for (int distance = 1; distance < 32; distance *= 2) {
    unsigned long long other = __shfl_xor_sync(0xffffffffu, longest, distance);
    longest = other > longest ? other : longest;
    falls += __shfl_xor_sync(0xffffffffu, falls, distance);
  }
  if (corrupt || (thread == 0 && (pos[0] != 0 || pos[rows] > entries))) found[0] = 1;
  if (threadIdx.x % 32 == 0 && longest) atomicMax((unsigned long long *)found + 1, longest);
  if (threadIdx.x % 32 == 0 && falls) atomicAdd((unsigned long long *)found + 2, falls);
  if (thread == 0) found[3] = pos[rows];
}
