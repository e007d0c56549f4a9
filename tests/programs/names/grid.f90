module grid
contains
  subroutine relax()
    !$omp parallel num_threads(2)
    print *, "relax"
    !$omp end parallel
    print *, "relaxed"
  end subroutine
end module

program heat
  use grid
  call relax()
end program
