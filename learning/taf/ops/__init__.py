"""Operations on pictures: Fourier transforms, filters, warps and tiles."""
