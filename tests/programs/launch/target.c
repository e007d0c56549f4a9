// One target region.
int main(void) {
  int x = 0;
#pragma omp target map(tofrom : x)
  x++;
  return x - 1;
}
