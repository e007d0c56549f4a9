void plugin_step(int *cells) {
#pragma omp parallel num_threads(2)
  cells[1] = 1;
  cells[0] = 2;
}
