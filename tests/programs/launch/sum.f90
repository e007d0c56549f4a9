! With -fdefault-integer-8 it calls an entry point that only libgomp has.
program sum
  use omp_lib
  integer :: i, total = 0
  call omp_set_num_threads(2)
  !$omp parallel do reduction(+:total)
  do i = 1, 100
    total = total + i
  end do
  print '(i0)', total
end program
