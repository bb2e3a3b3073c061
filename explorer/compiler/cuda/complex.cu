/* Functions of a complex number, in double precision. The inverse ones take their branch cuts from square roots. */

/// sqrt
if (isinf(x.im)) return NEW(INFINITY, x.im);
if (x.re == 0 && x.im == 0) return NEW(0, x.im);
double scale = fabs(x.re) > 1e300 || fabs(x.im) > 1e300 ? 4 : 1;
double big = sqrt((fabs(x.re) / scale + hypot(x.re / scale, x.im / scale)) / 2) * sqrt(scale);
double little = fabs(x.im) / (2 * big);
return x.re >= 0 ? NEW(big, copysign(little, x.im)) : NEW(little, copysign(big, x.im));

/// exp
if (x.im == 0) return NEW(exp(x.re), x.im);
if (isinf(x.re) && !isfinite(x.im)) return x.re < 0 ? NEW(0, 0) : NEW(x.re, NAN);
double half = x.re > 700 ? exp(x.re / 2) : 1, size = x.re > 700 ? half : exp(x.re);
return NEW(size * cos(x.im) * half, size * sin(x.im) * half);

/// log
double big = fmax(fabs(x.re), fabs(x.im)), little = fmin(fabs(x.re), fabs(x.im)), size = hypot(x.re, x.im);
double real = size > 0.71 && size < 1.73 ? log1p((big - 1) * (big + 1) + little * little) / 2 : log(size);
return NEW(real, atan2(x.im, x.re));

/// sinh exp
if (x.im == 0) return NEW(sinh(x.re), x.im);
if (fabs(x.re) > 700) {
  complex128 half = exp_complex128(NEW(fabs(x.re) - 1, x.im));
  return NEW(half.re * copysign(exp(1.0) / 2, x.re), half.im * (exp(1.0) / 2));
}
return NEW(x.re == 0 && !isfinite(x.im) ? x.re : sinh(x.re) * cos(x.im), cosh(x.re) * sin(x.im));

/// cosh sinh
if (x.im == 0) return NEW(cosh(x.re), x.im * copysign(1.0, x.re));
if (fabs(x.re) > 700) return sinh_complex128(NEW(fabs(x.re), x.re > 0 ? x.im : -x.im));
return NEW(cosh(x.re) * cos(x.im), x.re == 0 && !isfinite(x.im) ? x.re : sinh(x.re) * sin(x.im));

/// tanh
if (x.im == 0) return NEW(tanh(x.re), x.im);
if (isinf(x.re)) return NEW(copysign(1.0, x.re), 0);
if (fabs(x.re) > 22 && isfinite(x.im)) return NEW(copysign(1.0, x.re), 2 * sin(2 * x.im) * exp(-2 * fabs(x.re)));
double t = tan(x.im), b = 1 + t * t, s = sinh(x.re), below = 1 + b * s * s;
return NEW(x.re == 0 ? x.re : b * cosh(x.re) * s / below, t / below);

/// sin sinh
complex128 turned = sinh_complex128(NEW(-x.im, x.re));
return NEW(turned.im, -turned.re);

/// cos cosh
return cosh_complex128(NEW(-x.im, x.re));

/// tan tanh
complex128 turned = tanh_complex128(NEW(-x.im, x.re));
return NEW(turned.im, -turned.re);

/// asin sqrt
if (isinf(x.re) || isinf(x.im)) return NEW(atan2(x.re, fabs(x.im)), copysign((double)INFINITY, x.im));
complex128 a = sqrt_complex128(NEW(1 - x.re, -x.im)), b = sqrt_complex128(NEW(1 + x.re, x.im));
return NEW(x.re == 0 ? x.re : atan2(x.re, a.re * b.re - a.im * b.im), asinh(a.re * b.im - a.im * b.re));

/// acos sqrt
if (isinf(x.re) || isinf(x.im)) return NEW(atan2(fabs(x.im), x.re), -copysign((double)INFINITY, x.im));
complex128 a = sqrt_complex128(NEW(1 - x.re, -x.im)), b = sqrt_complex128(NEW(1 + x.re, x.im));
return NEW(x.re == 0 ? atan2(1.0, 0.0) : 2 * atan2(a.re, b.re), asinh(b.re * a.im - b.im * a.re));

/// asinh asin
complex128 turned = arcsin_complex128(NEW(-x.im, x.re));
return NEW(turned.im, -turned.re);

/// acosh acos
complex128 angle = arccos_complex128(x);
return NEW(fabs(angle.im), copysign(angle.re, x.im));

/// atanh
double a = fabs(x.re), size = hypot(x.re, x.im), right = copysign(atan2(1.0, 0.0), x.im);
if (size > 1e150) return NEW(isinf(size) ? copysign(0.0, x.re) : x.re / size / size, x.im == x.im ? right : x.im);
double real = a == 0 ? 0 : log1p(4 * a / ((1 - a) * (1 - a) + x.im * x.im)) / 4;
return NEW(copysign(real, x.re), atan2(2 * x.im, (1 - a) * (1 + a) - x.im * x.im) / 2);

/// atan atanh
complex128 turned = arctanh_complex128(NEW(-x.im, x.re));
return NEW(turned.im, -turned.re);

/// sign
double size = hypot(x.re, x.im);
if (isinf(x.re)) return isinf(x.im) ? NEW(NAN, NAN) : NEW(x.re > 0 ? 1 : -1, 0);
if (isinf(x.im)) return NEW(0, x.im > 0 ? 1 : -1);
return size == 0 ? NEW(0, 0) : NEW(x.re / size, x.im / size);

/// ** exp log * /
if (y.re == 0 && y.im == 0) return NEW(1, 0);
if (x.re == 0 && x.im == 0) return y.re > 0 ? NEW(0, 0) : NEW(NAN, NAN);
if (y.im != 0 || !(fabs(y.re) < 100) || y.re != (int)y.re) return exp_complex128(multiply_complex128(y, log_complex128(x)));
complex128 power = x;
for (int n = (int)fabs(y.re); n > 1; n--) power = multiply_complex128(power, x);
return y.re < 0 ? divide_complex128(NEW(1, 0), power) : power;
